// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks, softirqs and hardirqs share one transform.
 *
 * On each CPU a task sends requests, and keeps a timer set to interrupt it.
 * The timer's hardirq raises a softirq.  All walk the same run of consecutive
 * sectors, so they also compete for the prepared tweak.  A run ends when all
 * that it is meant to show has happened often enough, not after a set time.
 */
#include <asm/fpu/api.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/random.h>
#include <linux/workqueue.h>

#include "harness.h"

#define NR_SECTORS	8
#define MAX_LEN		(PAGE_SIZE + 9)
/* Only a broken run gets this far. */
#define MAX_ROUNDS	50000

enum context { TASK, SOFTIRQ, HARDIRQ, NR_CONTEXTS };

/**
 * struct plan - what a run does
 * @cpus: on how many CPUs
 * @hardirq_calls: the hardirq sends requests too
 * @hold_fpu: the task sends some requests from inside an FPU section of its own
 * @goal: how often each event must happen on each CPU
 */
struct plan {
	unsigned int cpus;
	bool hardirq_calls;
	bool hold_fpu;
	unsigned int goal;
};

struct caller {
	u8 *data;
	unsigned int with_fpu, without_fpu, wrong;
};

struct run {
	const struct plan *plan;
	struct crypto_sync_skcipher *tfm;
	struct xts_vector vectors[NR_SECTORS];
	atomic_t unfinished;
};

struct cpu_run {
	struct run *run;
	struct work_struct task;
	struct tasklet_struct softirq;
	struct hrtimer hardirq;
	struct caller callers[NR_CONTEXTS];
	/* Softirqs raised while the task was in an FPU section */
	unsigned int raised_in_section;
};

static void call(struct cpu_run *cpu, enum context context)
{
	struct caller *caller = &cpu->callers[context];
	unsigned int n = caller->with_fpu + caller->without_fpu;
	struct xts_vector vec = cpu->run->vectors[n % NR_SECTORS];
	enum xts_dir dir = n / NR_SECTORS % 2;
	struct scatterlist sg;

	if (irq_fpu_usable())
		caller->with_fpu++;
	else
		caller->without_fpu++;
	sg_init_one(&sg, memcpy(caller->data, xts_input(&vec, dir), vec.len), vec.len);
	if (xts_request(cpu->run->tfm, dir, &sg, &sg, vec.len, vec.iv) ||
	    memcmp(caller->data, xts_output(&vec, dir), vec.len))
		caller->wrong++;
}

static enum hrtimer_restart hardirq(struct hrtimer *timer)
{
	struct cpu_run *cpu = container_of(timer, struct cpu_run, hardirq);

	if (!irq_fpu_usable() && !in_serving_softirq())
		cpu->raised_in_section++;
	if (cpu->run->plan->hardirq_calls)
		call(cpu, HARDIRQ);
	tasklet_schedule(&cpu->softirq);
	return HRTIMER_NORESTART;
}

static void softirq(struct tasklet_struct *tasklet)
{
	call(container_of(tasklet, struct cpu_run, softirq), SOFTIRQ);
}

static bool reached_goal(const struct cpu_run *cpu)
{
	const struct plan *plan = cpu->run->plan;

	for (enum context context = TASK; context < NR_CONTEXTS; context++) {
		const struct caller *caller = &cpu->callers[context];

		if (context == HARDIRQ && !plan->hardirq_calls)
			continue;
		if (READ_ONCE(caller->with_fpu) < plan->goal)
			return false;
		if (context == SOFTIRQ && !XTS_SOFTIRQS_INTERRUPT)
			continue;
		if ((plan->hold_fpu || context == HARDIRQ) &&
		    READ_ONCE(caller->without_fpu) < plan->goal)
			return false;
	}
	return READ_ONCE(cpu->raised_in_section) >= plan->goal;
}

static void task(struct work_struct *work)
{
	struct cpu_run *cpu = container_of(work, struct cpu_run, task);
	struct run *run = cpu->run;
	bool finished = false;

	/* A CPU that has finished keeps going for the other's sake. */
	for (unsigned int n = 0; n < MAX_ROUNDS && atomic_read(&run->unfinished); n++) {
		/* The software AES is slow, so a quarter of the requests is most of the time. */
		bool hold_fpu = run->plan->hold_fpu && !get_random_u32_below(4);

		/* Set from here, the timer cannot starve the task on a slow machine. */
		if (!hrtimer_active(&cpu->hardirq))
			hrtimer_start(&cpu->hardirq, get_random_u32_below(NSEC_PER_MSEC),
				      HRTIMER_MODE_REL_PINNED_HARD);
		if (hold_fpu)
			kernel_fpu_begin();
		call(cpu, TASK);
		if (hold_fpu)
			kernel_fpu_end();
		if (!finished && reached_goal(cpu)) {
			finished = true;
			atomic_dec(&run->unfinished);
		}
		cond_resched();
	}
	hrtimer_cancel(&cpu->hardirq);
	tasklet_kill(&cpu->softirq);
}

static void *alloc(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static void prepare(struct kunit *test, struct run *run, struct cpu_run *cpus)
{
	xts_setkey(test, run->tfm, xts_key(0), 64);
	for (unsigned int n = 0; n < NR_SECTORS; n++) {
		struct xts_vector *vec = &run->vectors[n];

		*vec = xts_vector(test, 64, n ? XTS_SECTOR : MAX_LEN);
		xts_set_iv(vec, n);
		xts_solve(test, vec);
	}
	for (struct cpu_run *cpu = cpus; cpu < cpus + run->plan->cpus; cpu++) {
		cpu->run = run;
		INIT_WORK(&cpu->task, task);
		tasklet_setup(&cpu->softirq, softirq);
		hrtimer_setup(&cpu->hardirq, hardirq, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
		for (enum context context = TASK; context < NR_CONTEXTS; context++)
			cpu->callers[context].data = alloc(test, MAX_LEN);
	}
}

/* Returns how many requests found the FPU unusable. */
static unsigned int share(struct kunit *test, const struct plan *plan)
{
	struct run run = { plan, xts_tfm(test), .unfinished = ATOMIC_INIT(plan->cpus) };
	struct cpu_run *cpus = alloc(test, plan->cpus * sizeof(*cpus));
	unsigned int without_fpu = 0;

	if (plan->cpus > 1)
		xts_need_two_cpus(test);
	prepare(test, &run, cpus);
	for (unsigned int n = 0; n < plan->cpus; n++)
		queue_work_on(n, system_long_wq, &cpus[n].task);
	for (unsigned int n = 0; n < plan->cpus; n++)
		flush_work(&cpus[n].task);

	for (unsigned int n = 0; n < plan->cpus; n++) {
		const struct caller *callers = cpus[n].callers;

		kunit_info(test, "CPU %u, FPU+fallback: task %u+%u, softirq %u+%u, hardirq %u+%u\n",
			   n, callers[TASK].with_fpu, callers[TASK].without_fpu,
			   callers[SOFTIRQ].with_fpu, callers[SOFTIRQ].without_fpu,
			   callers[HARDIRQ].with_fpu, callers[HARDIRQ].without_fpu);
		for (enum context context = TASK; context < NR_CONTEXTS; context++) {
			KUNIT_EXPECT_EQ_MSG(test, callers[context].wrong, 0, "context %d", context);
			without_fpu += callers[context].without_fpu;
		}
		KUNIT_EXPECT_TRUE_MSG(test, reached_goal(&cpus[n]), "the contexts met too seldom");
	}
	/* The fixture holds the driver's own count to this. */
	xts_fixture(test)->fallbacks += without_fpu;
	return without_fpu;
}

#define SHARE(test, ...) share(test, &(const struct plan){ __VA_ARGS__ })

static void softirqs_alone_never_cause_a_fallback(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, SHARE(test, .cpus = 1, .goal = 30), 0);
}

static void all_contexts_on_one_cpu(struct kunit *test)
{
	SHARE(test, .cpus = 1, .hardirq_calls = true, .goal = 20);
}

static void all_contexts_on_two_cpus(struct kunit *test)
{
	SHARE(test, .cpus = 2, .hardirq_calls = true, .goal = 20);
}

static void all_contexts_on_two_cpus_with_the_fpu_taken(struct kunit *test)
{
	SHARE(test, .cpus = 2, .hardirq_calls = true, .hold_fpu = true, .goal = 20);
}

static void all_contexts_at_length(struct kunit *test)
{
	SHARE(test, .cpus = min(num_online_cpus(), 2), .hardirq_calls = true, .hold_fpu = true,
	      .goal = 100);
}

static struct kunit_case cases[] = {
	XTS_CASE(softirqs_alone_never_cause_a_fallback, xts_simd_paths),
	XTS_CASE(all_contexts_on_one_cpu, xts_simd_paths),
	XTS_CASE(all_contexts_on_two_cpus, xts_simd_paths),
	XTS_CASE(all_contexts_on_two_cpus_with_the_fpu_taken, xts_simd_paths),
	XTS_LONG_CASE(all_contexts_at_length, xts_simd_paths),
	{}
};

XTS_SUITE(context, cases);
