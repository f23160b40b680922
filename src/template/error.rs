//! Why a template could not be rendered.

use super::budget::BudgetExceeded;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TemplateError {
    #[error("`{name}` is not defined here{}", did_you_mean(.suggestion))]
    Undefined {
        name: String,
        suggestion: Option<String>,
    },
    #[error("the environment variable {0} is not set")]
    VariableNotSet(String),
    #[error("the template exceeds the limit of {0} evaluation steps")]
    TooManySteps(u64),
    #[error("an expression in the template exceeds the limit of {0} words and symbols")]
    ExpressionTooLong(usize),
    #[error("the template exceeds the limit of {0} `elif` tags")]
    TooManyBranches(usize),
    #[error(transparent)]
    OverBudget(#[from] BudgetExceeded),
    #[error("{kind} in the template{}", after_colon(.detail))]
    Jinja {
        kind: minijinja::ErrorKind,
        detail: Option<String>,
    },
    #[error("the command expands to more than {0} arguments")]
    TooManyArguments(usize),
    #[error("the command has no program name")]
    NoProgram,
    #[error("the condition evaluates to `{0}`, not true or false")]
    NotBoolean(String),
    /// The template rendered, but to text that is not a value of the key's type.
    #[error("`{template}` renders as `{rendered}`: {cause}")]
    InvalidValue {
        template: String,
        rendered: String,
        /// The message of the type's parser. It is text so that this enum can be compared.
        cause: String,
    },
}

fn did_you_mean(suggestion: &Option<String>) -> String {
    match suggestion {
        Some(name) => format!("; did you mean `{name}`?"),
        None => String::new(),
    }
}

fn after_colon(detail: &Option<String>) -> String {
    match detail {
        Some(detail) => format!(": {detail}"),
        None => String::new(),
    }
}
