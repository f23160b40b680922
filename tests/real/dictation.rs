//! Vocalinux, over a private D-Bus.

use crate::shipped;
use crate::support::assert_between;

#[test]
#[ignore = "needs examples/install.sh vocalinux"]
fn vocalinux_wakes_at_every_toggle() {
    let ran = shipped("examples/vocalinux-wake-latency.toml", "")
        .apply()
        .exits(0);
    assert_eq!(
        [
            ran.metric("toggles.wake.count"),
            ran.metric("toggles.wake.unpaired")
        ],
        [4.0, 0.0]
    );
    assert_between(ran.metric("toggles.wake.first"), 0.001, 30.0);
    assert!(ran.metric("sound_probe") > 0.0);
}
