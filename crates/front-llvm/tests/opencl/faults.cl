// One block of 64 items runs each kernel. Its name starts with the class of its error, or with `fine`.
#define KERNEL(name, ...)                                 \
  kernel void name(global uint *in, global uint *out) { \
    local uint tile[2][64];                             \
    uint t = get_local_id(0);                           \
    __VA_ARGS__                                         \
  }
#define LOCAL barrier(CLK_LOCAL_MEM_FENCE);
#define GLOBAL barrier(CLK_GLOBAL_MEM_FENCE);
#define FETCH(half, event) async_work_group_copy(tile[half], in, 64, event)
#define WAIT(event) wait_group_events(1, &(event));

KERNEL(fine_local_flag, tile[0][t] = t; LOCAL out[t] = tile[0][t ^ 32];)
KERNEL(race_global_flag, tile[0][t] = t; GLOBAL out[t] = tile[0][t ^ 32];)
KERNEL(fine_global_flag, in[t] = t; GLOBAL out[t] = in[t ^ 32];)
KERNEL(race_local_flag, in[t] = t; LOCAL out[t] = in[t ^ 32];)
KERNEL(race_flags_that_are_loaded, tile[0][t] = t; barrier(in[0]); out[t] = tile[0][t ^ 32];)
KERNEL(fine_collectives, out[t] = work_group_reduce_add(t) + work_group_broadcast(t, 40);)
KERNEL(race_across_a_collective, in[t] = t; uint sum = work_group_reduce_add(t); out[t] = sum + in[t ^ 32];)
KERNEL(race_after_atomics, if (t < 4) atomic_inc(in); if (t == 3) out[0] = in[0];)
KERNEL(barrier_skipped, if (t != 3) LOCAL out[t] = t;)
KERNEL(barrier_turns_differ, for (uint i = 0; i <= t / 32; i++) LOCAL out[t] = t;)
KERNEL(fine_sub_group_flag, tile[0][t] = t; sub_group_barrier(CLK_LOCAL_MEM_FENCE); out[t] = tile[0][t ^ 1];)
KERNEL(race_sub_group_flag, tile[0][t] = t; sub_group_barrier(CLK_GLOBAL_MEM_FENCE); out[t] = tile[0][t ^ 1];)

#define SIGNAL(flags)                                                   \
  if (t == 0) { tile[0][0] = 5; mem_fence(flags); atomic_inc(in); }     \
  if (t == 32) { while (!atomic_or(in, 0)) {} mem_fence(flags); out[0] = tile[0][0]; }
KERNEL(fine_fence_flag, SIGNAL(CLK_LOCAL_MEM_FENCE))
KERNEL(race_fence_flag, SIGNAL(CLK_GLOBAL_MEM_FENCE))

KERNEL(fine_copy, event_t e = FETCH(0, 0); WAIT(e) out[t] = tile[0][t ^ 32];)
KERNEL(race_with_own_share, event_t e = FETCH(0, 0); out[t] = tile[0][t]; WAIT(e))
KERNEL(race_before_a_copy, tile[0][t] = t; event_t e = async_work_group_copy(out, tile[0], 64, 0); WAIT(e))
KERNEL(fine_copy_out, tile[0][t] = t; LOCAL event_t e = async_work_group_copy(out, tile[0], 64, 0); WAIT(e))
KERNEL(race_across_a_wait, event_t e = FETCH(0, 0); tile[1][t] = t; WAIT(e) out[t] = tile[1][t ^ 32];)
KERNEL(fine_shared_event, event_t e = FETCH(0, 0); FETCH(1, e); WAIT(e) out[t] = tile[0][t] + tile[1][t];)
KERNEL(fine_list_of_events,
  event_t e[2];
  e[0] = FETCH(0, 0);
  e[1] = FETCH(1, 0);
  wait_group_events(2 + in[0], e);
  out[t] = tile[0][t] + tile[1][t];)

// Two copies from one line are in flight together.
#define PIPELINE(half_to_read)                          \
  event_t e[2];                                         \
  for (uint i = 0; i <= 4; i++) {                       \
    if (i < 4) e[i % 2] = FETCH(i % 2, 0);              \
    if (i == 0) continue;                               \
    WAIT(e[(i - 1) % 2])                                \
    out[t] += tile[(half_to_read) % 2][t ^ 32];         \
    LOCAL                                               \
  }
KERNEL(fine_pipeline, PIPELINE(i - 1))
KERNEL(race_in_a_pipeline, PIPELINE(i))

KERNEL(barrier_copies_differ, event_t e = async_work_group_copy(tile[0], in, 64 - t / 63, 0); WAIT(e))
KERNEL(barrier_no_such_event, ulong stray = 77; wait_group_events(1, (event_t *)&stray);)

KERNEL(uninit_on_one_path, uint best; if (in[t]) best = 5; out[t] = best;)
KERNEL(uninit_element, uint4 v; v.xyz = t; ((global uint4 *)out)[t] = v;)
KERNEL(uninit_element_of_vstore, uint2 v; v.x = t; vstore2(v, t, out);)
KERNEL(fine_three_elements, uint3 v; v.xy = t; v.z = 1; ((global uint3 *)out)[t] = v;)
KERNEL(fine_unused_element, uint4 v; v.xy = t; uint4 w = v + 1; out[t] = w.x + w.y;)
KERNEL(fine_padding, struct Gap { uint a; ulong b; } s; s.a = s.b = t; ((global struct Gap *)out)[t] = s;)
