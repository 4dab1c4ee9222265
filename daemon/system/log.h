/* The daemon's log: lines on standard error, from any thread.
 *
 * A line is always printable UTF-8, whatever its arguments hold: other bytes appear as \xNN. When
 * standard error is the journal, each line carries its priority.
 */
#ifndef DAEMON_SYSTEM_LOG_H
#define DAEMON_SYSTEM_LOG_H

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG
};

/* Drops lines that are less urgent than `level`, which is LOG_LEVEL_INFO at the start. */
void log_set_level(enum log_level level);

/* Cuts a line of more than about a thousand bytes short, and leaves errno as it was. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

#endif
