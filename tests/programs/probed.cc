// Names and types of C++ for probes, and an exception that passes through a probed function.
#include <cstdio>

#define APART __attribute__((noinline))

namespace shapes
{
int made = 2;

struct base {
	int id = 7;
};

struct box : base {
	int width = 3;
	APART int area(int height) const;
	APART double area(double height) const;
	APART bool operator<(const box &other) const;
};

int box::area(int height) const
{
	if (height < 0)
		throw height;
	return width * height;
}

double box::area(double height) const
{
	return width * height;
}

bool box::operator<(const box &other) const
{
	return width < other.width;
}

template <typename T> APART T larger(T left, T right)
{
	return left < right ? right : left;
}
} // namespace shapes

int made = 100;

int main(int argc, char **)
{
	shapes::box small, large;

	large.width += argc;
	for (int height = -argc; height < 2; height++) {
		try {
			std::printf("%d\n", large.area(height));
		} catch (int) {
			std::puts("caught");
		}
	}
	std::printf("%g %d\n", small.area(argc * 0.5), small < large);
	std::printf("%d %ld\n", shapes::larger(argc, argc + 4),
		    shapes::larger(argc * 9L, argc + 0L));
}
