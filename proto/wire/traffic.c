#include "proto/wire/traffic.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/tcp.h> /* glibc's struct tcp_info ends before the counts of bytes. */

struct traffic traffic_read(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return (struct traffic){info.tcpi_bytes_received, info.tcpi_bytes_acked,
                            info.tcpi_last_data_recv, info.tcpi_notsent_bytes > 0};
}
