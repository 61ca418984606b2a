//! How busy the machine is.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sysinfo::{Disks, MINIMUM_CPU_UPDATE_INTERVAL, Networks, ProcessRefreshKind, ProcessesToUpdate, System};

/// Processor use is the difference between two looks, so the last one is kept while it is recent.
static LAST_LOOK: Mutex<Option<(Instant, System, Value)>> = Mutex::new(None);
const RECENT: Duration = Duration::from_secs(10);

fn look(system: &mut System) {
    let own = Vec::from_iter(sysinfo::get_current_pid());
    system.refresh_cpu_usage();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&own),
        true,
        ProcessRefreshKind::nothing().with_cpu().with_memory(),
    );
}

fn percent(used: u64, total: u64) -> f64 {
    (used as f64 / total.max(1) as f64 * 1000.0).round() / 10.0
}

/// Percentages, and the bytes behind them. The disk is the one that holds `data_dir`. It blocks, and is `None`
/// where the system does not tell.
pub fn usage(data_dir: PathBuf) -> Option<Value> {
    let mut last = LAST_LOOK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((.., view)) = last.as_ref().filter(|(at, ..)| at.elapsed() < MINIMUM_CPU_UPDATE_INTERVAL) {
        return Some(view.clone());
    }
    let mut system = match last.take().filter(|(at, ..)| at.elapsed() < RECENT) {
        Some((_, system, _)) => system,
        None => {
            let mut system = System::new().ok()?;
            look(&mut system);
            std::thread::sleep(MINIMUM_CPU_UPDATE_INTERVAL);
            system
        }
    };
    look(&mut system);
    system.refresh_memory();
    let (disks, networks, data_dir) = (
        Disks::new_with_refreshed_list().ok()?,
        Networks::new_with_refreshed_list().ok()?,
        data_dir.canonicalize().unwrap_or(data_dir),
    );
    let disk =
        disks.iter().filter(|disk| data_dir.starts_with(disk.mount_point())).max_by_key(|disk| disk.mount_point());
    let (disk_total, disk_free) = disk.map(|disk| (disk.total_space(), disk.available_space())).unwrap_or_default();
    let (memory, disk_used, own) =
        (system.used_memory(), disk_total.saturating_sub(disk_free), system.processes().values().next());
    let view = json!({
        "cpu": f64::from(system.global_cpu_usage()).round(), "cores": system.cpus().len(),
        "memory": percent(memory, system.total_memory()), "memoryBytes": [memory, system.total_memory()],
        "disk": percent(disk_used, disk_total), "diskBytes": [disk_used, disk_total],
        "network": {
            "rx": networks.values().map(|it| it.total_received()).sum::<u64>(),
            "tx": networks.values().map(|it| it.total_transmitted()).sum::<u64>(),
        },
        "process": own.map(|own| json!({ "cpu": f64::from(own.cpu_usage()).round(), "memoryBytes": own.memory() })),
    });
    *last = Some((Instant::now(), system, view.clone()));
    Some(view)
}
