//! The parent process of a program, which kills all its descendants when the fit or foldwise ends.
//!
//! It is `/bin/sh` running `supervisor.sh`, connected to foldwise by a socket. The kernel closes that socket when
//! foldwise dies, even by `kill -9`. The shell receives the user's command line as arguments and never parses them.

use super::process_tree;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process_group};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

const SCRIPT: &str = include_str!("supervisor.sh");

/// How long the cleanup may take before the process group is killed regardless.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);

/// A running program. Dropping it kills the program and its descendants.
pub(super) struct Supervisor {
    shell: Child,
    socket: UnixStream,
    has_exited: bool,
}

impl Supervisor {
    /// Starts the program of `command` with its arguments, variables and working directory, in a new process group.
    /// It gets the descriptor `inherited` under its present number.
    pub(super) fn spawn(
        command: &Command,
        temporary_directory: &Path,
        stderr: Stdio,
        inherited: Option<BorrowedFd>,
    ) -> io::Result<Self> {
        let (socket, shell_socket) = UnixStream::pair()?;
        let mut shell = Command::new("/bin/sh");
        let mut script = String::new();
        for (index, assignment) in list_non_posix_variables().enumerate() {
            shell.env(format!("FOLDWISE_EXPORT_{index}"), assignment);
            script += &format!(" \"$FOLDWISE_EXPORT_{index}\"");
        }
        // `env` would take a path with `=` for an assignment.
        if script.is_empty() || command.get_program().as_encoded_bytes().contains(&b'=') {
            script = SCRIPT.to_owned();
        } else {
            script = format!("set -- /usr/bin/env --{script} \"$@\"\n{SCRIPT}");
        }
        shell.args(["-c", &script]).arg(temporary_directory).arg(command.get_program()).args(command.get_args());
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
        shell.stdin(OwnedFd::from(shell_socket)).stdout(Stdio::null()).stderr(stderr).process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: `prctl` is a plain system call, which may follow a fork. The attribute survives `exec`.
        unsafe {
            shell.pre_exec(|| {
                // Any process id enables the attribute. Without it, only orphans outside the group are missed.
                _ = rustix::process::set_child_subreaper(Some(Pid::INIT));
                Ok(())
            });
        }
        if let Some(descriptor) = inherited.as_ref().map(AsRawFd::as_raw_fd) {
            // SAFETY: `fcntl` is a plain system call too, and the descriptor is borrowed until the shell has started.
            unsafe {
                shell.pre_exec(move || Ok(fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?));
            }
        }
        Ok(Self { shell: shell.spawn()?, socket, has_exited: false })
    }

    /// The shell's process id, which is also the id of the process group.
    pub(super) fn pid(&self) -> u32 {
        self.shell.id()
    }

    /// Becomes readable when the program exits.
    pub(super) fn status_socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// Sends `signal` to the process group.
    pub(super) fn send_signal(&mut self, signal: Signal) {
        if matches!(self.shell.try_wait(), Ok(None)) {
            // The leader is not reaped yet, so its id cannot have been reused.
            _ = kill_process_group(Pid::from_child(&self.shell), signal);
        }
    }

    /// The program's exit status, if it exits within `timeout`.
    pub(super) fn wait_for_exit(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let mut reply = [0; 8];
        // macOS rejects this once the peer has closed, in which case the read does not block.
        _ = self.socket.set_read_timeout(Some(timeout));
        let length = match self.socket.read(&mut reply) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => 0,
            result => result?,
        };
        let status = match String::from_utf8_lossy(&reply[..length]).trim().parse::<i32>() {
            // A shell reports signal N as 128 + N.
            Ok(code @ 129..160) => Some(ExitStatus::from_raw(code - 128)),
            Ok(code) => Some(ExitStatus::from_raw(code << 8)),
            // The program may have killed its whole process group.
            Err(_) => self.shell.try_wait()?,
        };
        self.has_exited = status.is_some();
        Ok(status)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // The script reaches other process groups only where `/proc` lists a process's children.
        if !self.has_exited {
            process_tree::kill_outside_group(self.pid());
        }
        _ = self.socket.shutdown(Shutdown::Write);
        _ = self.socket.set_read_timeout(Some(CLEANUP_TIMEOUT));
        _ = self.socket.read_to_end(&mut Vec::new());
        self.send_signal(Signal::KILL);
        _ = self.shell.wait();
    }
}

/// `NAME=value` for each variable that a shell may drop because of its name, such as an exported Bash function.
fn list_non_posix_variables() -> impl Iterator<Item = OsString> {
    std::env::vars_os().filter_map(|(mut assignment, value)| {
        let is_posix = assignment.as_encoded_bytes().iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        assignment.push("=");
        assignment.push(value);
        (!is_posix).then_some(assignment)
    })
}
