// SPDX-License-Identifier: GPL-2.0-only
/* A request is safe wherever dm-crypt may send it, and holds nobody up for long. */
#include <asm/fpu/api.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "harness.h"

/* The straight route, and those on which skcipher_walk would allocate */
static const struct {
	unsigned int len;
	struct xts_shape shape;
} requests[] = {
	{ XTS_SECTOR, {} },
	{ 3 * PAGE_SIZE + 9, { .offset = 1 } },
	{ 521, { .offset = PAGE_SIZE - 3 } },
	{ 521, { .rest = 7 } },
};

/*
 * Fault injection counts current->fail_nth down at each slab or page allocation,
 * once kunit/run has told it to ignore none.
 */
static void request_never_allocates(struct kunit *test)
{
	unsigned int counted;

	current->fail_nth = INT_MAX;
	kfree(kmalloc(1, GFP_KERNEL));
	counted = INT_MAX - current->fail_nth;
	free_page(__get_free_page(GFP_KERNEL));
	KUNIT_ASSERT_TRUE_MSG(test, counted && INT_MAX - current->fail_nth > counted,
			      "fault injection does not see every allocation");

	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	for (unsigned int n = 0; n < ARRAY_SIZE(requests); n++) {
		struct xts_vector vec = xts_vector(test, 64, requests[n].len);

		current->fail_nth = INT_MAX;
		xts_check_both(test, vec, &requests[n].shape, &xts_flat);
		xts_check_both(test, vec, &requests[n].shape, &xts_in_place);
		KUNIT_EXPECT_EQ(test, INT_MAX - current->fail_nth, 0);
	}
	current->fail_nth = 0;
}

/* A request that crosses pages, in two entries that cut a block, with a tail to steal. */
struct job {
	struct crypto_sync_skcipher *tfm;
	struct xts_vector vec;
	struct tasklet_struct softirq;
	bool right, in_softirq;
};

static void prepare(struct kunit *test, struct job *job)
{
	*job = (struct job){ xts_tfm(test), xts_vector(test, 64, 3 * PAGE_SIZE + 9) };
	xts_setkey(test, job->tfm, job->vec.key, job->vec.keylen);
}

/* Two requests.  KUnit's assertions may sleep, so the verdict waits in @job. */
static void round_trip(struct job *job)
{
	struct xts_vector *vec = &job->vec;
	u8 *data = memcpy(xts_arena(), vec->plain, vec->len);
	struct scatterlist sg[2];

	sg_init_table(sg, ARRAY_SIZE(sg));
	sg_set_buf(&sg[0], data, 100);
	sg_set_buf(&sg[1], data + 100, vec->len - 100);
	job->right = true;
	job->in_softirq = in_serving_softirq();
	xts_for_each_dir(dir)
		job->right &= !xts_request(job->tfm, dir, sg, sg, vec->len, vec->iv) &&
			      !memcmp(data, xts_output(vec, dir), vec->len);
}

/* In these three, anything that might sleep makes the kernel warn, and so fails the case. */
static void request_with_preemption_off(struct kunit *test)
{
	struct job job;

	prepare(test, &job);
	scoped_guard(preempt)
		round_trip(&job);
	KUNIT_EXPECT_TRUE(test, job.right);
}

static void request_with_softirqs_off(struct kunit *test)
{
	struct job job;

	prepare(test, &job);
	local_bh_disable();
	round_trip(&job);
	local_bh_enable();
	KUNIT_EXPECT_TRUE(test, job.right);
}

static void request_with_interrupts_off(struct kunit *test)
{
	bool still_off;
	struct job job;

	prepare(test, &job);
	local_irq_disable();
	round_trip(&job);
	still_off = irqs_disabled();
	local_irq_enable();
	KUNIT_EXPECT_TRUE(test, job.right);
	KUNIT_EXPECT_TRUE(test, still_off);
}

#define EACH_XMM(insn) \
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" insn "\n.endr"

static void softirq(struct tasklet_struct *tasklet)
{
	round_trip(container_of(tasklet, struct job, softirq));
}

/* dm-crypt with no_read_workqueue, interrupting somebody else's vector code */
static void softirq_inside_another_fpu_section(struct kunit *test)
{
	u8 registers[16 * 16];
	struct job job;

	prepare(test, &job);
	tasklet_setup(&job.softirq, softirq);

	kernel_fpu_begin();
	asm volatile(EACH_XMM("movdqu 16*\\n(%0), %%xmm\\n") : : "r" (xts_plaintext()) : "memory");
	local_bh_disable();
	tasklet_schedule(&job.softirq);
	local_bh_enable();
	asm volatile(EACH_XMM("movdqu %%xmm\\n, 16*\\n(%0)") : : "r" (registers) : "memory");
	kernel_fpu_end();
	tasklet_kill(&job.softirq);

	if (XTS_SOFTIRQS_INTERRUPT)
		xts_fixture(test)->fallbacks += 2;
	KUNIT_EXPECT_TRUE(test, job.in_softirq);
	KUNIT_EXPECT_TRUE(test, job.right);
	KUNIT_EXPECT_MEMEQ(test, registers, xts_plaintext(), sizeof(registers));
}

/*
 * A worker sends long requests in one entry.  A timer interrupts it and wakes a
 * real-time task, and both note how far the output has got.  The difference is
 * the work done before the task could have the CPU.
 */
#define LONG_LEN	SZ_64K
#define STEP		256

struct watch {
	struct crypto_sync_skcipher *tfm;
	struct work_struct worker;
	struct hrtimer timer;
	struct completion fired;
	unsigned int at_interrupt;
	bool in_request, stop;
};

static unsigned int progress(void)
{
	unsigned int done = 0;

	while (done < LONG_LEN && memchr_inv(xts_arena() + done, XTS_POISON, 8))
		done += STEP;
	return done;
}

static void send_long_requests(struct work_struct *work)
{
	struct watch *watch = container_of(work, struct watch, worker);
	u8 iv[AES_BLOCK_SIZE] = {};
	struct scatterlist src, dst;

	sg_init_one(&src, xts_plaintext(), LONG_LEN);
	sg_init_one(&dst, xts_arena(), LONG_LEN);
	while (!READ_ONCE(watch->stop)) {
		memset(xts_arena(), XTS_POISON, LONG_LEN);
		WRITE_ONCE(watch->in_request, true);
		xts_request(watch->tfm, XTS_ENCRYPT, &src, &dst, LONG_LEN, iv);
		WRITE_ONCE(watch->in_request, false);
	}
}

static enum hrtimer_restart interrupt(struct hrtimer *timer)
{
	struct watch *watch = container_of(timer, struct watch, timer);

	watch->at_interrupt = READ_ONCE(watch->in_request) ? progress() : 0;
	complete(&watch->fired);
	return HRTIMER_NORESTART;
}

static void preemption_waits_for_one_page_at_most(struct kunit *test)
{
	struct watch *watch = kunit_kzalloc(test, sizeof(*watch), GFP_KERNEL);
	const unsigned int goal = 20;
	unsigned int samples = 0, longest = 0;

	KUNIT_ASSERT_NOT_NULL(test, watch);
	watch->tfm = xts_tfm(test);
	xts_setkey(test, watch->tfm, xts_key(0), 64);
	INIT_WORK(&watch->worker, send_long_requests);
	init_completion(&watch->fired);
	hrtimer_setup(&watch->timer, interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);

	xts_run_on(test, 0);
	sched_set_fifo_low(current);
	queue_work_on(0, system_long_wq, &watch->worker);
	for (unsigned int n = 0; n < 100 * goal && samples < goal; n++) {
		hrtimer_start(&watch->timer, get_random_u32_below(4 * NSEC_PER_MSEC),
			      HRTIMER_MODE_REL_PINNED_HARD);
		wait_for_completion(&watch->fired);
		/* Only an interrupt with plenty of work still ahead can show anything. */
		if (watch->at_interrupt && watch->at_interrupt < LONG_LEN - 2 * PAGE_SIZE) {
			longest = max(longest, progress() - watch->at_interrupt);
			samples++;
		}
	}
	WRITE_ONCE(watch->stop, true);
	flush_work(&watch->worker);
	hrtimer_cancel(&watch->timer);

	KUNIT_EXPECT_EQ(test, samples, goal);
	KUNIT_EXPECT_LE(test, longest, PAGE_SIZE);
}

static struct kunit_case cases[] = {
	XTS_CASE(request_never_allocates, xts_all_paths),
	XTS_CASE(request_with_preemption_off, xts_simd_paths),
	XTS_CASE(request_with_softirqs_off, xts_simd_paths),
	XTS_CASE(request_with_interrupts_off, xts_simd_paths),
	XTS_CASE(softirq_inside_another_fpu_section, xts_simd_paths),
	XTS_CASE(preemption_waits_for_one_page_at_most, xts_simd_paths),
	{}
};

XTS_SUITE(atomic, cases);
