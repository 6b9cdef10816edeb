// SPDX-License-Identifier: GPL-2.0-only
/* Run a job: check what its ciphers compute, then time them in turns. */

#include <linux/kthread.h>
#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cipher.h"
#include "cipher_job.h"
#include "compat.h"

/* One CPU's part in a sample. */
struct lane {
	struct bench_buffers buffers;
	const struct bench_job *job;
	const struct bench_cipher *cipher;
	unsigned int cpu;
	struct task_struct *thread;
	atomic_t *not_ready;
	struct completion done;
	u64 start, end, khz;
	int err;
};

struct lanes {
	unsigned int count;
	struct lane *lane[];
};

static void free_lanes(struct lanes *lanes)
{
	unsigned int i;

	for (i = 0; i < lanes->count; i++) {
		kfree(lanes->lane[i]->buffers.plain);
		kfree(lanes->lane[i]->buffers.encrypted);
		kfree(lanes->lane[i]->buffers.decrypted);
		kfree(lanes->lane[i]);
	}
	kfree(lanes);
}

static bool add_lane(struct lanes *lanes, const struct bench_job *job, unsigned int cpu)
{
	int node = cpu_to_node(cpu);
	struct lane *lane = kzalloc_node(sizeof(*lane), GFP_KERNEL, node);
	struct bench_buffers *b;

	if (!lane)
		return false;
	lanes->lane[lanes->count++] = lane;
	lane->job = job;
	lane->cpu = cpu;

	b = &lane->buffers;
	b->plain = kmalloc_node(PASS_SIZE, GFP_KERNEL | __GFP_NOWARN, node);
	b->encrypted = kzalloc_node(PASS_SIZE, GFP_KERNEL | __GFP_NOWARN, node);
	b->decrypted = kzalloc_node(PASS_SIZE, GFP_KERNEL | __GFP_NOWARN, node);
	if (!b->plain || !b->encrypted || !b->decrypted)
		return false;
	get_random_bytes(b->plain, PASS_SIZE);
	return true;
}

/* "All" are the CPUs that the caller may run on, so taskset works and isolcpus holds. */
static struct lanes *alloc_lanes(const struct bench_job *job)
{
	struct lanes *lanes = kzalloc(struct_size(lanes, lane, nr_cpu_ids), GFP_KERNEL);
	unsigned int cpu, here = raw_smp_processor_id();
	bool ok;

	if (!lanes)
		return NULL;

	ok = add_lane(lanes, job, here);
	for_each_cpu_and(cpu, current->cpus_ptr, cpu_online_mask) {
		if (ok && job->all_cpus && cpu != here)
			ok = add_lane(lanes, job, cpu);
	}
	if (ok)
		return lanes;
	free_lanes(lanes);
	return NULL;
}

/* Run one pass, as it will be timed, from ->plain to ->encrypted. */
static int encrypt_plain(const struct bench_job *job, const struct bench_cipher *c,
			 struct bench_buffers *b)
{
	/* Either way, leave nothing of the last cipher's output to pass for this one's. */
	memcpy(b->encrypted, b->plain, PASS_SIZE);
	memset(b->decrypted, 0, PASS_SIZE);
	memset(b->tags, 0, sizeof(b->tags));
	return bench_pass(job, c, b, OP_ENCRYPT);
}

/* What a cipher made of the first lane's data. */
struct answer {
	u8 data[PASS_SIZE];
	u8 tags[PASS_REQUESTS][TAG_SIZE];
};

/*
 * A wrong answer is not worth timing.  Each cipher must change the data, bring
 * it back, and agree with the other drivers of its algorithm.
 */
static int check(struct bench_job *job, unsigned int index, struct bench_buffers *b,
		 struct answer *answers)
{
	const struct bench_cipher *c = &job->ciphers[index];
	const u8 *decrypted = job->in_place ? b->encrypted : b->decrypted;
	size_t len = bench_pass_length(job) * job->size;
	unsigned int i;
	int err;

	err = bench_attach(job, c, b) ?: encrypt_plain(job, c, b);
	memcpy(answers[index].data, b->encrypted, PASS_SIZE);
	memcpy(answers[index].tags, b->tags, sizeof(b->tags));
	err = err ?: bench_pass(job, c, b, OP_DECRYPT);
	bench_detach(b);
	if (err && err != -EBADMSG) {
		bench_reply(job, "error %s fails on %u bytes\n", c->name, job->size);
		return err;
	}

	if (!memcmp(answers[index].data, b->plain, len)) {
		bench_reply(job, "error %s leaves the data unencrypted\n", c->name);
		return -EBADMSG;
	}
	if (err || memcmp(decrypted, b->plain, len)) {
		bench_reply(job, "error %s does not decrypt what it encrypted\n", c->name);
		return -EBADMSG;
	}
	for (i = 0; i < index; i++) {
		const struct bench_cipher *peer = &job->ciphers[i];

		if (!strcmp(peer->alg->cra_name, c->alg->cra_name) &&
		    peer->key_size == c->key_size &&
		    memcmp(&answers[i], &answers[index], sizeof(*answers))) {
			bench_reply(job, "error %s and %s disagree\n", peer->name, c->name);
			return -EBADMSG;
		}
	}
	return 0;
}

static int check_all(struct bench_job *job, struct bench_buffers *b)
{
	struct answer *answers = kvcalloc(job->nr_ciphers, sizeof(*answers), GFP_KERNEL);
	unsigned int i;
	int err = answers ? 0 : -ENOMEM;

	for (i = 0; i < job->nr_ciphers && !err; i++)
		err = check(job, i, b, answers);
	kvfree(answers);
	return err;
}

/*
 * The core's clock, which the TSC does not follow and a guest may have no
 * counter for.  A 32-bit multiply waits three cycles for the one before it on
 * Intel's Core and Atom and on AMD's Zen.
 */
static u64 measure_khz(void)
{
	const unsigned int loops = 25000, cycles = loops * 4 * 3;
	u64 start = ktime_get_ns();
	unsigned int i;
	u32 x = 3;

	for (i = 0; i < loops; i++)
		asm volatile("imul %0, %0; imul %0, %0; imul %0, %0; imul %0, %0"
			     : "+r" (x) : : "cc", "memory");
	return div64_u64((u64)cycles * USEC_PER_SEC, ktime_get_ns() - start ?: 1);
}

static int lane_thread(void *data)
{
	struct lane *lane = data;
	const struct bench_job *job = lane->job;
	const struct bench_cipher *c = lane->cipher;
	struct bench_buffers *b = &lane->buffers;
	unsigned int i;
	int err;

	/* An AEAD decrypts only its own output.  These passes warm the caches too. */
	err = bench_attach(job, c, b);
	if (!err && c->is_aead && job->op == OP_DECRYPT)
		err = bench_pass(job, c, b, OP_ENCRYPT);
	err = err ?: bench_pass(job, c, b, job->op);

	atomic_dec(lane->not_ready);
	while (atomic_read(lane->not_ready))
		cond_resched();

	lane->start = ktime_get_ns();
	for (i = 0; i < c->passes && !err; i++) {
		err = bench_pass(job, c, b, job->op);
		cond_resched();
	}
	lane->end = ktime_get_ns();
	lane->khz = measure_khz();

	bench_detach(b);
	lane->err = err;
	kthread_complete_and_exit(&lane->done, 0);
}

/* Run c->passes on every lane at once.  *ns runs from the first start to the last end. */
static int sample(struct bench_job *job, const struct bench_cipher *c, struct lanes *lanes,
		  u64 *ns)
{
	atomic_t not_ready = ATOMIC_INIT(lanes->count);
	u64 start = U64_MAX, end = 0;
	unsigned int i;
	int err = 0;

	if (signal_pending(current))
		return -ERESTARTSYS;

	for (i = 0; i < lanes->count; i++) {
		struct lane *lane = lanes->lane[i];

		lane->cipher = c;
		lane->not_ready = &not_ready;
		init_completion(&lane->done);
		lane->thread = kthread_create(lane_thread, lane, "xts_bench/%u", lane->cpu);
		if (IS_ERR(lane->thread)) {
			while (i--)
				kthread_stop(lanes->lane[i]->thread);
			return PTR_ERR(lane->thread);
		}
		kthread_bind(lane->thread, lane->cpu);
	}
	/* The first lane is on this CPU, and may displace us: wake it last. */
	while (i--)
		wake_up_process(lanes->lane[i]->thread);

	for (i = 0; i < lanes->count; i++) {
		struct lane *lane = lanes->lane[i];

		wait_for_completion(&lane->done);
		start = min(start, lane->start);
		end = max(end, lane->end);
		err = err ?: lane->err;
	}
	if (err)
		bench_reply(job, "error %s failed while it was timed\n", c->name);
	*ns = end - start;
	return err;
}

/* Find how many passes make a sample of job->usecs. */
static int calibrate(struct bench_job *job, struct bench_cipher *c, struct lanes *lanes)
{
	u64 ns, target = (u64)job->usecs * NSEC_PER_USEC;
	int err;

	for (c->passes = 1; ; c->passes *= 4) {
		err = sample(job, c, lanes, &ns);
		if (err)
			return err;
		if (ns > target / 4)
			break;
	}
	c->passes = div64_u64(c->passes * target, ns) ?: 1;
	return 0;
}

static int measure(struct bench_job *job, struct lanes *lanes)
{
	unsigned int round, i;
	int err;

	err = check_all(job, &lanes->lane[0]->buffers);
	for (i = 0; i < job->nr_ciphers && !err; i++)
		err = calibrate(job, &job->ciphers[i], lanes);
	if (err)
		return err;

	bench_reply(job, "cpus %u\n", lanes->count);
	for (round = 0; round < job->rounds; round++) {
		for (i = 0; i < job->nr_ciphers; i++) {
			/* Each cipher takes its turn at going first. */
			unsigned int index = (round + i) % job->nr_ciphers;
			const struct bench_cipher *c = &job->ciphers[index];
			u64 ns, count = (u64)c->passes * bench_pass_length(job) * lanes->count;

			err = sample(job, c, lanes, &ns);
			if (err)
				return err;
			bench_reply(job, "sample %u %llu %llu %llu\n", index, count, ns,
				    lanes->lane[0]->khz);
		}
	}
	return 0;
}

int bench_time_ciphers(struct bench_job *job)
{
	struct lanes *lanes;
	unsigned int i;
	int err = 0;

	get_random_bytes(job->key, sizeof(job->key));
	for (i = 0; i < job->nr_ciphers; i++) {
		struct bench_cipher *c = &job->ciphers[i];

		err = bench_open(job, c);
		if (err)
			goto out;
		bench_reply(job, "cipher %u %s %s %u\n", i, c->alg->cra_driver_name,
			    c->alg->cra_name, bench_context_size(c));
	}
	if (!job->rounds)
		goto out;

	lanes = alloc_lanes(job);
	if (!lanes) {
		err = -ENOMEM;
		goto out;
	}
	err = measure(job, lanes);
	free_lanes(lanes);
out:
	for (i = 0; i < job->nr_ciphers; i++)
		bench_close(&job->ciphers[i]);
	return err;
}
