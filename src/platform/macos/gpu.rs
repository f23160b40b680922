//! Reads the utilisation of a Mac's GPUs.

/// The mean utilisation of the GPUs, in percent. `None` if no GPU reports one.
pub fn gpu_utilisation() -> Option<f64> {
    let gpus = sysinfo::Gpus::new_with_refreshed_list().ok()?;
    let percentages: Vec<f64> = gpus
        .iter()
        .filter_map(|gpu| gpu.usage().map(f64::from))
        .collect();
    if percentages.is_empty() {
        return None;
    }
    Some(percentages.iter().sum::<f64>() / percentages.len() as f64)
}
