/* Crashes by calling a null pointer, some time after the mistake that made it null. */
#include <stdio.h>
#include <string.h>

struct order {
	char item[8];
	int (*price)(int count);
};

static int bulk_price(int count)
{
	return count * 3;
}

static void set_item(struct order *order, const char *item)
{
	size_t i = 0;

	while (*item && i < sizeof(order->item))
		order->item[i++] = *item++;
}

static void clear_item(struct order *order)
{
	memset(order, 0, sizeof(*order)); /* the mistake: this clears the price too */
}

static void change_item(struct order *order, const char *item)
{
	clear_item(order);
	set_item(order, item);
}

static int check_out(const struct order *order, int count)
{
	return order->price(count);
}

int main(void)
{
	struct order order = { "pears", bulk_price };
	int total = check_out(&order, 2);

	change_item(&order, "plums");
	total += check_out(&order, 5);
	printf("%d\n", total);
	return 0;
}
