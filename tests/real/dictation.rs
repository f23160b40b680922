//! The wake-latency scenario on the dictation app Vocalinux, over a private D-Bus.

use crate::shipped::shipped_scenario;
use crate::support::assert_between;

#[test]
#[ignore = "needs examples/install.sh vocalinux"]
fn vocalinux_wakes_at_every_toggle() {
    let output = shipped_scenario("examples/vocalinux-wake-latency.toml", "")
        .apply()
        .exits(0);
    assert_eq!(output.metric("toggles.wake.count"), 4.0);
    assert_eq!(output.metric("toggles.wake.unpaired"), 0.0);
    assert_between(output.metric("toggles.wake.first"), 0.001, 30.0);
    assert!(output.metric("sound_probe") > 0.0);
}
