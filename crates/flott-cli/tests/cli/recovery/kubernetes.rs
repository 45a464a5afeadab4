//! The pods of a StatefulSet as processes on loopback, beside a stand-in for the API server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use flott_io::http::ClientOptions;
use flott_io::reactor;
use rustix::process::Signal;
use yaml_rust2::{Yaml, YamlLoader};

use super::*;
use crate::gateway::Gateway;
use crate::support::write_certificate;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm/flott");

/// Answers for the StatefulSet `job` in the namespace `shop`.
struct ApiServer {
    port: u16,
    replicas: Arc<AtomicU64>,
    /// Each pod's address is this and its number.
    network: String,
}

impl ApiServer {
    fn start(folder: &Folder, replicas: u64) -> Self {
        static NETWORKS: AtomicU32 = AtomicU32::new(0);
        write_certificate(folder, "account/ca");
        folder.write("account/namespace", "shop");
        folder.write("account/token", "the account's token");
        let [certificate, key] =
            ["account/ca.crt", "account/ca.key"].map(|name| folder.path(name).display().to_string());
        let config = Arc::new(flott_io::tls::server_config(&certificate, &key).unwrap());
        let (listener, replicas) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicU64::new(replicas)));
        let (port, wanted) = (listener.local_addr().unwrap().port(), Arc::clone(&replicas));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let mut stream = rustls::StreamOwned::new(
                    rustls::ServerConnection::new(Arc::clone(&config)).unwrap(),
                    socket,
                );
                let head: Vec<_> = BufReader::new(&mut stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let expected = [
                    "GET /apis/apps/v1/namespaces/shop/statefulsets/job HTTP/1.1",
                    "authorization: Bearer the account's token",
                ];
                let status =
                    if expected.iter().all(|line| head.iter().any(|sent| sent == line)) { 200 } else { 403 };
                let body = format!(r#"{{"spec": {{"replicas": {}}}}}"#, wanted.load(Ordering::SeqCst));
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        let network =
            format!("127.{}.{}.1", 1 + std::process::id() % 250, NETWORKS.fetch_add(1, Ordering::Relaxed));
        Self { port, replicas, network }
    }

    /// Gives a command what Kubernetes gives a pod.
    fn admit(&self, command: &mut Command, pod: u64) -> Running {
        command.env("HOSTNAME", format!("job-{pod}")).env("FLOTT_SERVICE_ACCOUNT", "account");
        Running::of(
            command
                .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
                .env("KUBERNETES_SERVICE_PORT", self.port.to_string()),
        )
    }

    /// The status of a pod's route, or `None` if nothing listens.
    fn probe(&self, pod: u64, path: &str) -> Option<u16> {
        let request = ClientOptions::default()
            .client()
            .unwrap()
            .get(format!("http://{}{pod}:8081{path}", self.network));
        reactor::block_on(async { request.send().await }).ok().map(|response| response.status().as_u16())
    }
}

/// Replaces a pod of two, scales to three and down to one, and finds the output whole.
fn check_life_of_a_job(
    folder: &Folder,
    api: &ApiServer,
    [pairs, copied]: [Vec<String>; 2],
    start: impl Fn(u64) -> Running,
) {
    let goes_on = |pods: &[Running]| {
        let (said, before) = (format!("of {}", pods.len()), committed(folder, "copy").len());
        let is_running =
            || pods.iter().all(|pod| pod.stderr().contains(&said)) && api.probe(0, "/readyz") == Some(200);
        let has_grown = || committed(folder, "copy").len() > before.min(copied.len() - 1);
        assert!(eventually(|| is_running() && has_grown()), "{}", pods[0].stderr());
    };
    let mut pods = vec![start(0)];
    assert!(eventually(|| api.probe(0, "/healthz") == Some(200)), "{}", pods[0].stderr());
    assert_eq!(api.probe(0, "/readyz"), Some(503));
    pods.push(start(1));
    goes_on(&pods);
    for (pod, way) in [(1, Signal::TERM), (0, Signal::KILL)] {
        signal(&pods[pod], way);
        pods.remove(pod).wait();
        pods.insert(pod, start(pod as u64));
        goes_on(&pods);
    }
    api.replicas.store(3, Ordering::SeqCst);
    pods.push(start(2));
    goes_on(&pods);
    api.replicas.store(1, Ordering::SeqCst);
    pods[1..].iter().for_each(|pod| signal(pod, Signal::TERM));
    assert!(eventually(|| pods[0].stderr().contains("the script has finished")), "{}", pods[0].stderr());
    assert!(pods[0].stderr().contains("pod 0 of 1"), "the job ended too soon to show it");
    assert_whole(folder, "out", &pairs);
    assert_whole(folder, "copy", &copied);
}

fn pod(folder: &Folder, api: &ApiServer, number: u64, script: &str) -> Running {
    let (peers, web) =
        (format!("--stateful-set={}{{}}:7000", api.network), format!("--web={}{number}:8081", api.network));
    let mut command = folder.command(&[
        "run",
        &peers,
        &web,
        "-Dexecution.checkpointing.dir=state",
        "-Dexecution.checkpointing.interval=50ms",
    ]);
    api.admit(
        command.args(["-Dpipeline.name=job", script]).env("FLOTT_CLUSTER_TOKEN", "a secret for tests"),
        number,
    )
}

#[test]
fn a_job_follows_its_stateful_set() {
    let folder = Folder::new();
    let api = ApiServer::start(&folder, 2);
    check_life_of_a_job(&folder, &api, slow_job(&folder, 20_000, 1000), |number| {
        pod(&folder, &api, number, "job.sql")
    });
}

#[test]
fn a_rolling_update_waits_for_the_last_pod_and_resumes_with_the_new_script() {
    let folder = Folder::new();
    let api = ApiServer::start(&folder, 2);
    slow_job(&folder, 1_000_000, 1000);
    folder.write(
        "new.sql",
        fs::read_to_string(folder.path("job.sql")).unwrap().replace("copied SELECT n", "copied SELECT -n"),
    );
    let mut pods = [0, 1].map(|number| pod(&folder, &api, number, "job.sql"));
    assert!(eventually(|| !committed(&folder, "copy").is_empty()));
    for number in [1, 0] {
        signal(&pods[number], Signal::TERM);
        assert!(eventually(|| pods[number].child.try_wait().unwrap().is_some()));
        pods[number] = pod(&folder, &api, number as u64, "new.sql");
        assert!(eventually(|| pods[1].stderr().contains("differ")), "{}", pods[1].stderr());
    }
    assert!(
        eventually(|| committed(&folder, "copy").iter().any(|line| line.starts_with('-'))),
        "{}",
        pods[0].stderr()
    );
    let numbers = sorted(committed(&folder, "copy").into_iter().map(|line| line.replace('-', "")));
    assert!(numbers.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn a_pod_that_may_not_read_its_stateful_set_says_so() {
    let folder = Folder::new();
    let api = ApiServer::start(&folder, 1);
    slow_job(&folder, 10, 1000);
    folder.write("account/token", "another");
    assert_failed(&pod(&folder, &api, 0, "job.sql").wait(), &["403", "service account"]);
}

/// The objects of the release `job`.
fn render(folder: &Folder, values: &str) -> Vec<Yaml> {
    folder.write("values.yaml", values);
    let helm = |args: &[&str]| {
        let mut helm = Command::new(std::env::var("HELM").unwrap());
        helm.args(args).args([
            CHART,
            "--namespace=shop",
            "--values=values.yaml",
            "--set-file=script=job.sql",
        ]);
        succeeded(Running::of(helm.current_dir(folder.path("")).env("KUBECONFIG", "none"))).stdout
    };
    helm(&["lint", "--strict"]);
    YamlLoader::load_from_str(&helm(&["template", "job"])).unwrap()
}

/// The command of a pod at `address`, with its volumes made in the folder.
fn rendered_command(folder: &Folder, objects: &[Yaml], address: &str) -> Command {
    let text = |value: &Yaml| value.as_str().unwrap().to_owned();
    let object = |kind: &str, name: &Yaml| {
        objects
            .iter()
            .find(|object| object["kind"].as_str() == Some(kind) && object["metadata"]["name"] == *name)
            .unwrap()
    };
    let items = |list: &Yaml| list.as_vec().cloned().unwrap_or_default();
    let pod = &object("StatefulSet", &Yaml::String("job".into()))["spec"]["template"]["spec"];
    let (container, mounts) = (&pod["containers"][0], items(&pod["containers"][0]["volumeMounts"]));
    for volume in items(&pod["volumes"]) {
        let root = format!(
            "root{}",
            text(&mounts.iter().find(|mount| mount["name"] == volume["name"]).unwrap()["mountPath"])
        );
        if !volume["configMap"].is_badvalue() {
            let files = object("ConfigMap", &volume["configMap"]["name"])["data"].as_hash().unwrap();
            files
                .iter()
                .for_each(|(name, contents)| folder.write(&format!("{root}/{}", text(name)), text(contents)));
        }
        for source in items(&volume["projected"]["sources"]) {
            let (secret, item) = (object("Secret", &source["secret"]["name"]), &source["secret"]["items"][0]);
            // Its base64 is as good a token.
            folder.write(
                &format!("{root}/{}", text(&item["path"])),
                text(&secret["data"][item["key"].as_str().unwrap()]),
            );
        }
    }
    let local = |value: &Yaml| {
        let mounted = |value: String, mount: &Yaml| {
            value.replace(&text(&mount["mountPath"]), &format!("root{}", text(&mount["mountPath"])))
        };
        mounts.iter().fold(text(value), mounted).replace("$(POD_IP)", address)
    };
    let mut command = folder.command(&[]);
    let variables = items(&container["env"]).into_iter().filter(|variable| !variable["value"].is_badvalue());
    command.args(items(&container["args"]).iter().map(local));
    command.envs(variables.map(|variable| (text(&variable["name"]), local(&variable["value"]))));
    command
}

#[test]
#[ignore = "needs Helm: run it under `cargo xtask services`"]
fn the_charts_job_runs_as_it_is_rendered() {
    let folder = Folder::new();
    let (api, expected) = (ApiServer::start(&folder, 2), slow_job(&folder, 20_000, 1000));
    let values = format!(
        "{{replicas: 2, web: {{address: $(POD_IP)}}, cluster: {{host: '{}{{}}'}}, podMonitor: {{enabled: true}},
           config: {{execution: {{checkpointing: {{dir: state, interval: 50ms}}}}}}}}",
        api.network
    );
    let objects = render(&folder, &values);
    let start =
        |pod| api.admit(&mut rendered_command(&folder, &objects, &format!("{}{pod}", api.network)), pod);
    check_life_of_a_job(&folder, &api, expected, start);
}

#[test]
#[ignore = "needs Helm: run it under `cargo xtask services`"]
fn the_charts_gateway_runs_as_it_is_rendered() {
    let folder = Folder::new();
    folder.write("job.sql", "");
    let values = "{mode: gateway, web: {address: $(POD_IP)}, args: [--allow-variable=WORD], config: {table.local-time-zone: GMT+01:00},
        secrets: {WORD: {name: job-tokens, key: cluster-token}}}";
    let (objects, address) = (render(&folder, values), format!("{}0", ApiServer::start(&folder, 1).network));
    for statement in ["CREATE VIEW kept AS SELECT TO_TIMESTAMP_LTZ(0, 3)", "SET 'pipeline.name' = '${WORD}'"]
    {
        let mut gateway = Gateway::of(&mut rendered_command(&folder, &objects, &address));
        assert_eq!(gateway.ask("POST", "/sessions", serde_json::json!({})).0, 401);
        gateway.token = fs::read_to_string(folder.path("root/etc/flott/secrets/FLOTT_WEB_TOKEN")).ok();
        assert_eq!(gateway.session().run(&format!("{statement};\nTABLE kept")), "1970-01-01 01:00:00.000");
        signal(&gateway.process, Signal::TERM);
        succeeded(gateway.process);
    }
}
