/* Two workers empty a queue. Now and then, one of them crashes. */
#include <pthread.h>
#include <stdlib.h>

struct job {
	struct job *next;
};

static struct queue {
	pthread_mutex_t lock;
	struct job *head;
} * queue;

static void *work(void *unused)
{
	while (queue->head) { /* the mistake: the lock is not held yet */
		struct job *job;

		for (volatile int i = 0; i < 5000; i++)
			continue;
		pthread_mutex_lock(&queue->lock);
		job = queue->head;
		queue->head = job->next;
		pthread_mutex_unlock(&queue->lock);
	}
	return unused;
}

int main(void)
{
	static struct job second = { NULL }, first = { &second };
	pthread_t helper;

	queue = &(struct queue){ PTHREAD_MUTEX_INITIALIZER, &first };
	pthread_create(&helper, NULL, work, NULL);
	work(NULL);
	return pthread_join(helper, NULL);
}
