//! What changed between two snapshots of a page.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::snapshot::{DIALOG_BYTES, Line, Snapshot};

/// More removed lines than this are counted, not shown.
const MAX_REMOVED: usize = 5;

impl Snapshot {
    pub fn is_same_document(&self, other: &Self) -> bool {
        self.document == other.document
    }

    /// The new and changed lines (`+`) and the removed ones (`-`), within `budget` bytes. Empty if nothing changed.
    pub fn diff(&self, before: &Self, budget: usize) -> String {
        fn texts(snapshot: &Snapshot) -> Vec<&str> {
            snapshot.lines.iter().map(|line| line.text.as_str()).collect()
        }
        let deadline = Instant::now() + Duration::from_millis(100);
        let (mut added, mut removed): (Vec<(usize, &Line)>, Vec<&Line>) = Default::default();
        for change in capture_diff_slices_deadline(Algorithm::Patience, &texts(before), &texts(self), Some(deadline)) {
            if change.tag() != DiffTag::Equal {
                removed.extend(&before.lines[change.old_range()]);
                added.extend(change.new_range().zip(&self.lines[change.new_range()]));
            }
        }
        // A control that only changed its state or value needs no line for how it was.
        let still_there: HashSet<_> = added.iter().filter_map(|(_, line)| own_ref(line)).collect();
        removed.retain(|line| own_ref(line).is_none_or(|id| !still_there.contains(id)));

        let mut out = String::new();
        let mut left_out = 0;
        let mut ancestors: Vec<usize> = Vec::new();
        let mut next = 0;
        let is_in_dialog = self.mark_dialog_lines();
        let mut dialog_bytes = 0;
        for (index, line) in added {
            // Only a new line is shown as a parent, and only of the new lines directly after it.
            let is_adjacent = std::mem::replace(&mut next, index + 1) == index;
            ancestors.retain(|depth| is_adjacent && *depth < line.depth);
            let is_shown_as_dialog = is_in_dialog[index] && dialog_bytes < DIALOG_BYTES;
            if is_shown_as_dialog {
                dialog_bytes += line.text.len();
            }
            if is_shown_as_dialog
                || out.len() + line.text.len() < budget
                || (line.is_urgent() && out.len() < budget * 2)
            {
                line.write('+', ancestors.len(), &mut out);
            } else {
                left_out += 1;
            }
            ancestors.push(line.depth);
        }
        if left_out > 0 {
            let _ = writeln!(out, "({left_out} more new lines. Call snapshot to see them.)");
        }
        removed.iter().take(MAX_REMOVED).for_each(|line| line.write('-', 0, &mut out));
        if removed.len() > MAX_REMOVED {
            let _ = writeln!(out, "({} more lines removed)", removed.len() - MAX_REMOVED);
        }
        out
    }
}

/// The first ref on a line, such as `e12`.
fn own_ref(line: &Line) -> Option<&str> {
    let is_ref = |mark: &&str| mark.strip_prefix('e').is_some_and(|digits| digits.parse::<u64>().is_ok());
    line.text.split(" [").skip(1).filter_map(|rest| rest.split(']').next()).find(is_ref)
}
