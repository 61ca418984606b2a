//! How likely a test is to fail while nothing is wrong. docs/tasks.md describes the model.

use serde::Serialize;

/// The chances that a test is broken at its first run, breaks between two runs, and is mended between two runs.
const BROKEN_AT_FIRST: f64 = 0.1;
const BREAKS: f64 = 0.01;
const MENDS: f64 = 0.03;
/// The rate is worked out at this many points, spaced evenly in its square root.
const GRID: u16 = 400;
/// A test is called flaky if its rate is very likely above this.
const NOTICEABLE: f64 = 0.01;

/// The tries of one run: those that failed, and whether the last one passed.
#[derive(Clone, Copy, Debug)]
pub struct Tries {
    pub failed: u32,
    pub passed: bool,
}

#[derive(Debug, Serialize)]
pub struct Flakiness {
    /// The posterior median of the rate.
    pub pfs_score: f64,
    /// The chance that the test was really broken at its latest run.
    pub pfs_bad_state_prob: f64,
    pub pfs_confidence_lower: f64,
    pub pfs_confidence_upper: f64,
    pub pfs_num_observations: u32,
    pub is_flaky: bool,
}

/// Given the rate: the logarithm of the chance of these runs, and the chance that the test is broken after them.
fn forward(runs: &[Tries], rate: f64) -> (f64, f64) {
    let (mut broken, mut log_likelihood) = (BROKEN_AT_FIRST, 0.0);
    for (index, Tries { failed, passed }) in runs.iter().enumerate() {
        if index > 0 {
            broken = broken * (1.0 - MENDS) + (1.0 - broken) * BREAKS;
        }
        let if_working = (1.0 - broken) * rate.powi((*failed).min(20) as i32) * if *passed { 1.0 - rate } else { 1.0 };
        let if_broken = if *passed { 0.0 } else { broken };
        broken = if_broken / (if_working + if_broken);
        log_likelihood += (if_working + if_broken).ln();
    }
    (log_likelihood, broken)
}

/// `runs` are oldest first.
pub fn estimate(runs: &[Tries]) -> Flakiness {
    let rates: Vec<_> = (0..GRID).map(|point| ((f64::from(point) + 0.5) / f64::from(GRID)).powi(2)).collect();
    let fits: Vec<_> = rates.iter().map(|rate| forward(runs, *rate)).collect();
    let best = fits.iter().map(|(log_likelihood, _)| *log_likelihood).fold(f64::MIN, f64::max);
    // On this grid, a Beta(1/2, 2) prior has the weight 1 - rate.
    let weights: Vec<_> = rates
        .iter()
        .zip(&fits)
        .map(|(rate, (log_likelihood, _))| (1.0 - rate) * (log_likelihood - best).exp())
        .collect();
    let total: f64 = weights.iter().sum();
    let rounded = |share: f64| (share * 1000.0).round() / 1000.0;
    let quantile = |share: f64| {
        let mut below = 0.0;
        let reached = weights.iter().position(|weight| {
            below += weight;
            below >= share * total
        });
        rounded(reached.and_then(|point| rates.get(point)).copied().unwrap_or(1.0))
    };
    Flakiness {
        pfs_score: quantile(0.5),
        pfs_bad_state_prob: rounded(
            weights.iter().zip(&fits).map(|(weight, (_, broken))| weight * broken).sum::<f64>() / total,
        ),
        pfs_confidence_lower: quantile(0.05),
        pfs_confidence_upper: quantile(0.95),
        pfs_num_observations: runs.iter().map(|run| run.failed + u32::from(run.passed)).sum(),
        is_flaky: quantile(0.05) > NOTICEABLE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(passes: impl IntoIterator<Item = bool>) -> Vec<Tries> {
        passes.into_iter().map(|passed| Tries { failed: (!passed).into(), passed }).collect()
    }

    fn stretches(lengths: &[usize]) -> Flakiness {
        estimate(&runs(lengths.iter().enumerate().flat_map(|(index, length)| vec![index % 2 == 0; *length])))
    }

    #[test]
    fn the_interval_covers_the_true_rate_about_nine_times_in_ten() {
        let mut random = fastrand::Rng::with_seed(90);
        // The rates are not drawn from the model's prior, and every third test also breaks for a while.
        let covered = (0..600).filter(|index| {
            let (rate, length) = (random.f64() * 0.5, random.usize(20..=100));
            let broken = if index % 3 == 0 { length / 2..length / 2 + random.usize(5..20) } else { 0..0 };
            let found = estimate(&runs((0..length).map(|run| random.f64() >= rate && !broken.contains(&run))));
            (found.pfs_confidence_lower..=found.pfs_confidence_upper).contains(&rate)
        });
        let share = covered.count() as f64 / 600.0;
        println!("coverage: {share}");
        assert!((0.86..=0.94).contains(&share), "{share}");
    }

    #[test]
    fn a_test_that_broke_is_not_flaky() {
        for lengths in [&[30, 20][..], &[5, 5], &[0, 40], &[90, 10]] {
            let found = stretches(lengths);
            assert!(
                !found.is_flaky && found.pfs_bad_state_prob > 0.8 && found.pfs_score < 0.15,
                "{lengths:?}: {found:?}"
            );
        }
        let mended = stretches(&[20, 10, 20]);
        assert!(!mended.is_flaky && mended.pfs_bad_state_prob == 0.0 && mended.pfs_score < 0.01, "{mended:?}");
    }

    #[test]
    fn scattered_failures_and_passes_on_a_retry_are_flaky() {
        assert!(stretches(&[4, 1, 6, 1, 3, 1, 5]).is_flaky);
        let retried = estimate(&[Tries { failed: 1, passed: true }; 3]);
        assert!(retried.is_flaky && retried.pfs_num_observations == 6, "{retried:?}");
    }
}
