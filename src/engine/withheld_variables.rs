//! Names the environment variables that are known to change performance, and that the app does not
//! get. Their owner probably expects them to apply.

use std::fmt;

use crate::manifest::{Scenario, VariablePattern};

const PERFORMANCE_VARIABLES: [&str; 31] = [
    // GPUs
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "PYTORCH_*_CONF",
    "DRI_PRIME",
    "__NV_PRIME_RENDER_OFFLOAD",
    "LIBGL_ALWAYS_SOFTWARE",
    "VK_ICD_FILENAMES",
    // Threads
    "*_NUM_THREADS",
    "OMP_*",
    "GOMP_*",
    "KMP_*",
    "GOMAXPROCS",
    "TOKIO_WORKER_THREADS",
    "UV_THREADPOOL_SIZE",
    // Libraries and allocators
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_INSERT_LIBRARIES",
    "GLIBC_TUNABLES",
    "MALLOC_*",
    // Language runtimes and inference engines
    "GOGC",
    "GOMEMLIMIT",
    "NODE_OPTIONS",
    "JAVA_TOOL_OPTIONS",
    "GGML_*",
    "LLAMA_ARG_*",
    "OLLAMA_NUM_PARALLEL",
];

/// Their names, in alphabetical order. There is at least one.
pub struct WithheldVariables(Vec<String>);

impl WithheldVariables {
    /// A container gets the variables that its engine's command line names, so it is not judged.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let launch = scenario.launch.as_ref()?;
        if scenario.has_images() {
            return None;
        }
        let patterns = PERFORMANCE_VARIABLES.map(VariablePattern::new);
        let mut names = Vec::new();
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if patterns.iter().any(|pattern| pattern.matches(&name))
                && !launch.inherits(&name)
                && !launch.invocation.sets_variable(&name)
            {
                names.push(name.into_owned());
            }
        }
        names.sort();
        (!names.is_empty()).then_some(Self(names))
    }
}

impl fmt::Display for WithheldVariables {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "the app does not get {}, which can change its performance; to pass a variable on, \
            name it in `launch.inherit_env`",
            self.0.join(", ")
        )
    }
}
