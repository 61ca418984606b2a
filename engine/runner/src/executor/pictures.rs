//! Compares the page with a picture that was approved earlier.

use std::path::PathBuf;
use std::time::Duration;

use image::RgbImage;
use rehearse_base::paths::{self, Writing};
use rehearse_browser::Target;
use rehearse_lang::{Baseline, OptionalExpr};
use tokio::time::Instant;

use super::Executor;
use crate::failure::Outcome;
use crate::pictures::{covered, difference, edges, encode, off_thread};
use crate::{Cause, Failure};

impl Executor {
    pub(super) async fn compare_picture(&mut self, baseline: &Baseline, negate: bool, limit: Duration) -> Outcome {
        let (path, started) = (self.baseline_path(baseline)?, Instant::now());
        let shown = paths::display(&self.vars.root, &path);
        let mut actual = self.picture(baseline, limit).await?;
        if (baseline.update || self.settings.run.update_screenshots) && !negate {
            // A page that is still changing would make a baseline that nothing matches.
            while let again = self.picture(baseline, limit).await?
                && std::mem::replace(&mut actual, again) != actual
                && started.elapsed() < limit
            {}
            return paths::write(&path, &encode(&actual)?, Writing::Replace)
                .map_err(|error| Failure::error(format!("cannot write {shown}: {error}")));
        }
        if !path.is_file() {
            let mut failure = Failure::error(format!(
                "there is no baseline {shown}; make it with --update-screenshots, or {{update: true}} in run_code"
            ));
            failure.clues.push(format!("actual: {}", self.save_picture("actual", &encode(&actual)?)?.display()));
            return Err(failure);
        }

        let expected = off_thread(move || Ok(image::open(path)?.into_rgb8())).await?;
        loop {
            let compared = (expected.dimensions() == actual.dimensions()).then(|| difference(&expected, &actual));
            if compared.as_ref().is_some_and(|(share, _)| *share <= baseline.threshold) != negate {
                return Ok(());
            }
            if started.elapsed() < limit {
                actual = self.picture(baseline, limit).await?;
                continue;
            }
            let how = match &compared {
                Some((share, _)) => format!("{:.3}% of the pixels differ from {shown}", share * 100.0),
                None => format!(
                    "the picture is {:?} pixels, and {shown} is {:?}",
                    actual.dimensions(),
                    expected.dimensions()
                ),
            };
            let mut failure = Failure::new(Cause::Unmet, how).after(started.elapsed());
            let diff = compared.as_ref().map(|(_, marked)| ("diff", marked));
            for (name, picture) in [("expected", &expected), ("actual", &actual)].into_iter().chain(diff) {
                let path = self.save_picture(name, &encode(picture)?)?;
                failure.clues.extend((name != "expected").then(|| format!("{name}: {}", path.display())));
                failure.comparison.push((name.into(), path));
            }
            return Err(failure);
        }
    }

    /// Browsers draw differently, so each has its own baseline.
    fn baseline_path(&self, baseline: &Baseline) -> Outcome<PathBuf> {
        let name = format!("screenshots/{}.{}.png", paths::slug(&baseline.name.eval(&self.vars)?), self.browser);
        let folder =
            self.file.as_ref().map_or_else(|| self.settings.tests.clone(), |file| file.path.with_file_name(""));
        paths::confine(&self.vars.root, &folder.join(name)).map_err(Failure::error)
    }

    async fn picture(&mut self, baseline: &Baseline, timeout: Duration) -> Outcome<RgbImage> {
        let (selector, masks) = (baseline.selector.eval(&self.vars)?, baseline.mask.eval(&self.vars)?);
        let page = self.opened_page()?;
        page.rest().await?;
        let (mut crop, mut masked) = (None, Vec::new());
        if let Some(selector) = &selector {
            crop = page.areas(Target { selector, timeout }, false, baseline.full_page).await?.pop();
        }
        for selector in &masks {
            masked.extend(page.areas(Target { selector, timeout }, true, baseline.full_page).await?);
        }
        let picture = covered(page.screenshot(baseline.full_page).await?.png, masked).await?;
        let Some([left, top, right, bottom]) = crop.map(|area| edges(area, &picture)) else { return Ok(picture) };
        Ok(image::imageops::crop_imm(&picture, left, top, right - left, bottom - top).to_image())
    }
}
