//! `apply --ssh`, against an sshd of our own on loopback.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::support::{Project, RUNNER, Ran, eventually, scenario, shell, signal};

/// Its sessions have the project's temporary folder, so that what they leave behind is found.
struct Server(Child);

impl Server {
    fn start(project: &Project) -> Self {
        let (dir, port) = (
            project.path("").display().to_string(),
            TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port(),
        );
        for key in ["host", "id"] {
            duct::cmd!(
                "ssh-keygen",
                "-q",
                "-t",
                "ed25519",
                "-N",
                "",
                "-f",
                project.path(key)
            )
            .run()
            .unwrap();
        }
        let server = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {dir}host\nAuthorizedKeysFile {dir}id.pub\nPidFile none\nStrictModes no\nUsePAM no\n\
             AuthenticationMethods publickey\nSetEnv XDG_CACHE_HOME={dir}remote TMPDIR={dir}tmp RUNNER_LOCK={dir}lock RUNNER_HOST=far\n"
        );
        let client = format!(
            "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {dir}id\nIdentityAgent none\nUserKnownHostsFile {dir}known\n\
             StrictHostKeyChecking accept-new\nBatchMode yes\n"
        );
        std::fs::write(project.path("sshd_config"), server)
            .and_then(|()| std::fs::write(project.path("config"), client))
            .unwrap();
        let _ = std::fs::create_dir_all("/run/sshd");
        let sshd = Command::new("/usr/sbin/sshd")
            .args(["-D", "-f"])
            .arg(project.path("sshd_config"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self(sshd)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

const SSH: [&str; 4] = ["--ssh", "box", "--ssh-config", "config"];

#[test]
#[ignore = "needs examples/install.sh ssh"]
fn files_go_there_once_arguments_arrive_intact_and_results_land_here() {
    let odd = r#"a b;'c' "d" $HOME `e` \ * ü"#;
    let body = format!(
        "artifacts.baseline.path = 'the bundle'\ninputs.far.path = '/bin/sh'\nsecrets = ['TOKEN']\n\
         launch.command = ['{{{{ artifact.path }}}}/link', '''{odd}''', '{{{{ env.TOKEN }}}}', 'data/notes.txt']"
    );
    let project = scenario(&body)
        .file(
            "the bundle/run",
            "#!/bin/sh\nprintf '%s\\n' \"$1\" \"$2\"; cat $3; pwd >&2",
        )
        .file("data/notes.txt", "sent");
    let project = project
        .file("old", "#!/bin/sh\necho '{\"Version\": \"0.0.1\"}'")
        .with_env("TOKEN", "hush-hush");
    for program in ["the bundle/run", "old"] {
        std::fs::set_permissions(project.path(program), PermissionsExt::from_mode(0o750)).unwrap();
    }
    symlink("run", project.path("the bundle/link")).unwrap();
    let _server = Server::start(&project);

    let hash = |ran: &Ran| ran.summary["provenance"]["artifacts"][0]["sha256"].clone();
    let here = hash(&project.apply().exits(0));
    let there = project
        .apply_with(&SSH)
        .exits(0)
        .says("sending the runner")
        .says("notes.txt")
        .says("[1/1] baseline: ok");
    assert_eq!(
        (hash(&there), &there.summary["provenance"]["host"]["name"]),
        (here, &"far".into())
    );
    assert_eq!(there.summary["provenance"]["inputs"][0]["path"], "/bin/sh");
    assert_eq!(
        project.read("out/runs/001-baseline/stdout.log"),
        format!("{odd}\n[secret TOKEN]\nsent")
    );
    assert!(
        project
            .read("out/runs/001-baseline/stderr.log")
            .contains("/remote/perf-runner/work/")
    );
    assert_eq!(
        std::fs::read_dir(project.path("remote/perf-runner/work"))
            .unwrap()
            .count(),
        0
    );
    assert_eq!(project.resume().exits(0).runs().len(), 1);
    assert!(!project.apply_with(&SSH).exits(0).stderr.contains("sending"));

    let with = |runner: &str, more: &[&str]| {
        project.apply_with(&[&SSH[..], &["--remote-runner", runner], more].concat())
    };
    with(RUNNER, &[]).exits(0);
    with("/no/such runner", &[])
        .exits(2)
        .says("no runner answered");
    with(project.path("old").to_str().unwrap(), &[])
        .exits(2)
        .says("is version 0.0.1");
    with(RUNNER, &["--set", "inputs.far.path=/no/such/model"])
        .exits(2)
        .says("/no/such/model does not exist");
    assert!(!project.path("out").exists());
}

#[test]
#[ignore = "needs examples/install.sh ssh"]
fn however_the_connection_ends_nothing_stays_running_and_it_can_be_resumed() {
    // Ctrl-C; the client killed; and a network that just falls silent.
    for (how, code) in [(Signal::INT, 130), (Signal::KILL, 75), (Signal::STOP, 75)] {
        let project = Project::empty();
        let dir = project.path("").display().to_string();
        let script = format!(
            "test {{{{ run.repetition }}}} = 2 && ! test -e {dir}up && rm {dir}restored && touch {dir}up && sleep 600; true"
        );
        let teardown =
            format!("teardown = [{{ kind = 'exec', command = ['touch', '{dir}restored'] }}]");
        let project = project.file(
            "scenario.toml",
            &format!(
                "format = 1\nname = 'far'\nprotocol.repetitions = 3\n{}{teardown}",
                shell(&script)
            ),
        );
        let _server = Server::start(&project);
        let runner = project.start(&[&SSH[..], &["--remote-runner", RUNNER]].concat());
        project.wait_for("up");
        eventually("the first run to arrive", || {
            project.path("out/provenance.json").exists()
        });
        let client = project
            .processes()
            .into_iter()
            .find(|(_, command)| command.starts_with("ssh "))
            .unwrap()
            .0;
        signal(client, how);
        (how == Signal::INT).then(|| signal(runner.id(), how));
        project.wait_for("restored");
        (how == Signal::STOP).then(|| signal(client, Signal::KILL));
        assert_eq!(
            project
                .finish(runner)
                .exits(code)
                .says("--resume out")
                .each("status")[0],
            "ok"
        );
        assert_eq!(
            project.resume().exits(0).each("status"),
            ["ok", "interrupted", "ok", "ok"]
        );
    }
}
