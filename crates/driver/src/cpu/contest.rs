//! Chooses between two forms of one kernel by timing them on its real work.
//!
//! Blocks are independent, so either form can run any of them and none runs twice. Neighbouring
//! blocks mostly take alike, so in a *trial* the forms take turns. The data may change, so trials
//! recur, but so seldom that the loser costs about a sixtieth of the time.

use std::time::Duration;

/// How long a form runs between two looks at the clock.
const SLICE: Duration = Duration::from_micros(200);
/// How many slices of each form make a trial,
const SAMPLES: usize = 7;
/// or this many, if each of one form's is far quicker than each of the other's.
const FEWEST_SAMPLES: usize = 3;
const FAR_QUICKER: f64 = 1.5;
/// The wait for the next trial, over the time that the loser wasted in the last.
const WAIT_OVER_WASTE: u32 = 64;
/// The wait doubles after each trial, up to this.
const LONG_WAIT: Duration = Duration::from_secs(1);

/// Forms are numbered 0 and 1, and the first leads at the start.
#[derive(Debug)]
pub(super) struct Contest {
    leader: usize,
    blocks_per_slice: u64,
    /// How long the leader is to run between trials, and how much of that is left.
    wait: Duration,
    left: Duration,
    trial: Option<Trial>,
}

#[derive(Debug, Default)]
struct Trial {
    started: usize,
    /// Each form's seconds for a block, slice by slice.
    samples: [Vec<f64>; 2],
}

impl Contest {
    pub fn new(wait: Duration) -> Self {
        Self { leader: 0, blocks_per_slice: 1, wait, left: wait, trial: None }
    }

    /// The form that is to run next, and how many blocks.
    pub fn next(&mut self) -> (usize, u64) {
        let Some(trial) = &mut self.trial else { return (self.leader, self.blocks_per_slice) };
        trial.started += 1;
        (trial.started % 2, self.blocks_per_slice)
    }

    pub fn record(&mut self, form: usize, blocks: u64, took: Duration) {
        let each = took.as_secs_f64() / blocks as f64;
        let Some(trial) = &mut self.trial else {
            // It grows slowly, so that a few empty blocks do not make a slice of all the rest.
            let fitting = (SLICE.as_secs_f64() / each) as u64;
            self.blocks_per_slice = fitting.clamp(1, self.blocks_per_slice.saturating_mul(4));
            self.left = self.left.saturating_sub(took);
            self.trial = self.left.is_zero().then(Trial::default);
            return;
        };
        trial.samples[form].push(each);
        let Some((winner, waste)) = trial.verdict() else { return };
        let waste = Duration::from_secs_f64(waste * blocks as f64);
        self.leader = winner;
        self.wait = (self.wait * 2).min(LONG_WAIT);
        self.left = self.wait.max(waste * WAIT_OVER_WASTE);
        self.trial = None;
    }
}

impl Trial {
    /// The winner, and how many seconds the loser lost on one block of each of its slices.
    fn verdict(&mut self) -> Option<(usize, f64)> {
        let count = self.samples[0].len().min(self.samples[1].len());
        if count < FEWEST_SAMPLES {
            return None;
        }
        self.samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
        // The median ignores a slice in which the thread lost its core.
        let medians = self.samples.each_ref().map(|samples| samples[samples.len() / 2]);
        let winner = usize::from(medians[1] < medians[0]);
        let is_clear = self.samples[winner].last()? * FAR_QUICKER < self.samples[1 - winner][0];
        let waste = (medians[1 - winner] - medians[winner]) * count as f64;
        (is_clear || count >= SAMPLES).then_some((winner, waste))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs blocks that take so many microseconds in each form, and gives how many each ran.
    fn run(contest: &mut Contest, blocks: u64, microseconds: [u64; 2]) -> [u64; 2] {
        let mut ran = [0; 2];
        while ran[0] + ran[1] < blocks {
            let (form, count) = contest.next();
            contest.record(form, count, Duration::from_micros(count * microseconds[form]));
            ran[form] += count;
        }
        ran
    }

    #[test]
    fn brief_work_has_no_trial() {
        let mut contest = Contest::new(Duration::from_millis(5));
        assert_eq!(run(&mut contest, 100, [10, 1])[1], 0);
    }

    #[test]
    fn the_quicker_form_does_nearly_all_and_a_change_is_noticed() {
        let mut contest = Contest::new(Duration::from_millis(5));
        for microseconds in [[30, 10], [10, 100], [11, 10]] {
            let ran = run(&mut contest, 10_000_000, microseconds);
            let slower = usize::from(microseconds[1] > microseconds[0]);
            assert!(ran[slower] < 200_000, "{ran:?} for {microseconds:?}");
        }
    }
}
