//! The exit status of a command.

/// How a command ended, other than with an error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExitStatus {
    Success = 0,
    /// A regression gate or a verification failed.
    Regression = 1,
    /// A regression gate had too little evidence to pass or fail.
    Undecided = 2,
    /// The command finished, but some fits failed.
    FitsFailed = 3,
}

/// The exit status of a command that ended with an error.
pub(super) const BAD_INPUT: u8 = 2;
