#include "client/lib/session/alarm.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_SPARES = 32
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int spares[MAX_SPARES];
static int spare_count;

int alarm_borrow(void)
{
    pthread_mutex_lock(&lock);
    const int spare = spare_count > 0 ? spares[--spare_count] : -1;
    pthread_mutex_unlock(&lock);
    return spare >= 0 ? spare : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void alarm_ring(int alarm)
{
    if (alarm >= 0)
        eventfd_write(alarm, 1);
}

void alarm_return(int alarm, bool rung)
{
    if (alarm < 0)
        return;
    eventfd_t count;
    if (rung)
        eventfd_read(alarm, &count);
    pthread_mutex_lock(&lock);
    if (spare_count < MAX_SPARES)
        spares[spare_count++] = alarm;
    else
        close(alarm);
    pthread_mutex_unlock(&lock);
}

void alarm_close_spares(void)
{
    pthread_mutex_lock(&lock);
    while (spare_count > 0)
        close(spares[--spare_count]);
    pthread_mutex_unlock(&lock);
}
