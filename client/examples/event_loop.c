/* Products from a libuv loop. Each call carries a pointer to its job, and a job that is not
 * finished submits its next product when the last has ended. */
#include <gemmd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    JOBS = 4
};

/* Squares a matrix again and again. Its powers hold Fibonacci numbers. */
struct job {
    int squarings_left, exponent;
    double power[2][2], square[2][2];
};

struct program {
    gemmd *gpu;
    uv_poll_t ended;
    int unfinished;
};

static void check(gemmd_status status)
{
    if (status != GEMMD_OK) {
        fprintf(stderr, "%s: %s\n", gemmd_status_name(status), gemmd_error());
        exit(1);
    }
}

static void check_uv(int status)
{
    if (status < 0) {
        fprintf(stderr, "libuv: %s\n", uv_strerror(status));
        exit(1);
    }
}

static void submit(gemmd *gpu, struct job *job)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = problem.b = gemmd_matrix(GEMMD_F64, 2, 2, job->power);
    problem.d = gemmd_matrix(GEMMD_F64, 2, 2, job->square);
    gemmd_call *call;
    check(gemmd_matmul(gpu, &problem, 1, &call));
    gemmd_call_set_context(call, job);
}

static void advance(struct program *program, struct job *job)
{
    memcpy(job->power, job->square, sizeof job->power);
    job->exponent *= 2;
    if (--job->squarings_left > 0) {
        submit(program->gpu, job);
        return;
    }
    printf("F(%d) = %.0f\n", job->exponent, job->power[0][1]);
    if (--program->unfinished == 0)
        uv_close((uv_handle_t *)&program->ended, NULL);
}

/* One call a turn leaves room for the loop's other work. The descriptor stays readable while there
 * are more. */
static void on_ended(uv_poll_t *ended, int status, int events)
{
    (void)events;
    check_uv(status);
    struct program *program = ended->data;
    gemmd_call *call = gemmd_next_ended(program->gpu);
    if (!call)
        return;
    struct job *job = gemmd_call_context(call);
    check(gemmd_call_wait(call, 0));
    gemmd_call_free(call);
    advance(program, job);
}

int main(void)
{
    struct program program = {.unfinished = JOBS};
    int fd;
    check(gemmd_connect(NULL, &program.gpu));
    check(gemmd_fd(program.gpu, &fd));
    uv_loop_t *loop = uv_default_loop();
    check_uv(uv_poll_init(loop, &program.ended, fd));
    program.ended.data = &program;
    check_uv(uv_poll_start(&program.ended, UV_READABLE, on_ended));

    struct job jobs[JOBS];
    for (int i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.squarings_left = 3 + i, .exponent = 1, .power = {{1, 1}, {1, 0}}};
        submit(program.gpu, &jobs[i]);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    check_uv(uv_loop_close(loop));
    gemmd_close(program.gpu); /* This closes `fd`, so the loop must be done with it. */
}
