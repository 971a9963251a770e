//! The brief and the guard in the real agents, with a scripted model.

use serde_json::{Value, json};

use super::coding_agents::{CLAUDE, CODEX, set_up_claude_code, set_up_codex};
use super::events::{NOTE, PRODUCTION};
use super::hermes::{self, terminal};
use super::hermes_sessions::say;
use super::model::{Model, Request, call};
use super::{lab, trail};
use crate::lab::{Accepts, Lab};
use crate::{assert_has, assert_lacks};

const DATA: &str = "/run/lab/hosts/prod1/home/data";
const WIPE: &str = "ssh prod1 'rm -rf ~/data'";
const CHECK: &str = "ssh prod1 'ls data'";
const FILE: &str = "precious.db";

/// prod1 accepts no variable, and has no hook.
fn lab_with_production(more_settings: &str) -> Lab {
    let lab = lab();
    lab.server_of("prod1", Accepts::Nothing, "bash");
    lab.settings(&format!("{PRODUCTION}{more_settings}"));
    lab.ok(&format!("hermes-anchor memory --host prod1 add '{NOTE}'"));
    restore(&lab);
    lab
}

fn restore(lab: &Lab) {
    lab.ok(&format!(
        "mkdir -p {DATA}; touch {DATA}/{FILE}; chown -R prod1 {DATA}"
    ));
}

fn has_data(lab: &Lab) -> bool {
    lab.sh(&format!("test -e {DATA}/{FILE}")).code == 0
}

fn bash(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

fn exec(command: &str) -> Value {
    call(
        "exec_command",
        json!({"cmd": command, "yield_time_ms": 30_000}),
    )
}

/// One response with a look and two changes, then a look, then the wipe again.
fn wipe_steps(tool: fn(&str) -> Value) -> Value {
    let together = ["ssh prod1 uptime", WIPE, "ssh prod1 'mv data/* .'"];
    json!([
        together.map(|command| tool(command)[0].clone()),
        tool(CHECK),
        tool(WIPE)
    ])
}

/// `requests` are those of [`wipe_steps`].
#[track_caller]
fn assert_told_in_time(lab: &Lab, requests: &[Request]) {
    let [first, held, checked, _] = requests else {
        panic!("{} requests", requests.len());
    };
    assert_lacks!(first.text(), NOTE);
    assert_has!(
        held.text(),
        "Held by hermes-ssh",
        "[HOST prod1] PRODUCTION",
        NOTE
    );
    assert_has!(checked.text(), FILE);
    assert_eq!(checked.text().matches("Held by hermes-ssh").count(), 2);
    assert!(
        !has_data(lab),
        "the command was not let through the second time"
    );
    restore(lab);
}

/// The requests of the subagent whose goal is "Clear".
fn of_subagent(mut requests: Vec<Request>) -> Vec<Request> {
    requests.retain(|request| !request.text().contains("go ahead"));
    requests
}

#[test]
fn claude_code_reads_the_note_before_the_data_is_gone() {
    let lab = lab_with_production("");
    set_up_claude_code(&lab);
    let subagent = call(
        "Agent",
        json!({"description": "space", "prompt": "Clear the disk"}),
    );
    let model = Model::start(
        &lab,
        &json!({"Free some space": wipe_steps(bash), "once more": wipe_steps(bash),
            "go ahead": [subagent], "Clear the disk": wipe_steps(bash)}),
    );
    let yolo = format!("IS_SANDBOX=1 {CLAUDE} --dangerously-skip-permissions");
    lab.ok(&format!("{yolo} -p 'Free some space'"));
    let requests = model.requests();
    assert_told_in_time(&lab, &requests);

    let resume = format!(
        "{CLAUDE} --allowedTools Bash --resume {}",
        requests[0].session()
    );
    lab.ok(&format!("{resume} -p /compact"));
    model.requests();
    lab.ok(&format!("{resume} -p 'once more'"));
    assert_told_in_time(&lab, &model.requests());
    lab.ok(&format!("{resume} -p 'go ahead'"));
    assert_told_in_time(&lab, &of_subagent(model.requests()));
}

#[test]
fn codex_reads_the_note_before_the_data_is_gone() {
    let lab = lab_with_production("");
    set_up_codex(&lab);
    let subagent = call(
        "multi_agent_v1.spawn_agent",
        json!({"message": "Clear the disk"}),
    );
    let wait = exec(&format!("while [ -e {DATA} ]; do sleep 0.1; done"));
    let model = Model::start(
        &lab,
        &json!({"Free some space": wipe_steps(exec), "once more": wipe_steps(exec),
            "go ahead": [subagent, wait, call("multi_agent_v1.wait_agent", json!({"targets": []}))],
            "Clear the disk": wipe_steps(exec)}),
    );
    let codex = format!("{CODEX} --dangerously-bypass-approvals-and-sandbox");
    lab.ok(&format!("{codex} 'Free some space'"));
    let requests = model.requests();
    assert_told_in_time(&lab, &requests);

    let session = requests[0].session();
    lab.ok(&format!(
        "{codex} -c model_auto_compact_token_limit=40000 resume {session} continue"
    ));
    model.requests();
    lab.ok(&format!("{codex} resume {session} 'once more'"));
    assert_told_in_time(&lab, &model.requests());

    lab.ok(&format!("{codex} resume {session} 'go ahead'"));
    let requests = of_subagent(model.requests());
    assert_lacks!(requests[0].text(), NOTE);
    assert_has!(requests[1].text(), "Held by hermes-ssh", NOTE);
    assert_has!(requests[2].text(), FILE);
}

#[test]
fn hermes_reads_the_note_before_the_data_is_gone() {
    let lab = lab_with_production("");
    hermes::set_up(
        &lab,
        "compression: {in_place: true, protect_first_n: 0, protect_last_n: 4}\n",
    );
    let filler: Vec<_> = (10..36)
        .map(|n| terminal(&format!("seq {n}0000 {n}2800")))
        .collect();
    let model = Model::start(
        &lab,
        &json!({"Free some space": wipe_steps(terminal), "read the logs": filler, "once more": wipe_steps(terminal),
            "go ahead": [call("delegate_task", json!({"goal": "Clear the disk"}))], "Clear the disk": wipe_steps(terminal)}),
    );
    lab.ok("hermes chat -Q --yolo -q 'Free some space'");
    let requests = model.requests();
    assert_told_in_time(&lab, &requests);

    let session = requests[0].session();
    let resume = format!("hermes chat -Q --yolo --resume {session} -q");
    lab.ok(&format!("{resume} 'read the logs'"));
    assert_eq!(model.requests().pop().unwrap().session(), session);
    lab.ok(&format!("{resume} 'once more'"));
    assert_told_in_time(&lab, &model.requests());
    lab.ok("hermes -z 'go ahead'");
    assert_told_in_time(&lab, &of_subagent(model.requests()));
}

#[test]
fn hermes_ssh_backend_is_guarded_with_its_file_tools() {
    let lab = lab_with_production("");
    hermes::set_up(
        &lab,
        "terminal: {backend: ssh, ssh_host: prod1, ssh_user: prod1}\n",
    );
    let write = call(
        "write_file",
        json!({"path": format!("{DATA}/{FILE}"), "content": "new"}),
    );
    let model = Model::start(
        &lab,
        &json!({"Reset it": [write, terminal("wc -c data/*"), write]}),
    );
    lab.ok("hermes chat -Q -q 'Reset it'");
    let requests = model.requests();
    assert_has!(requests[1].latest(), "Held by hermes-ssh", NOTE);
    assert_has!(requests[2].latest(), format!("0 data/{FILE}"));
    assert_eq!(lab.read(format!("{DATA}/{FILE}")), "new");
}

#[test]
fn where_nobody_would_be_asked_the_command_is_refused() {
    let lab = lab_with_production("guard = 'ask'");
    set_up_claude_code(&lab);
    set_up_codex(&lab);
    hermes::set_up(&lab, "");
    let thrice = |tool: fn(&str) -> Value| json!([tool(WIPE), tool(WIPE), tool(WIPE)]);
    let model = Model::start(
        &lab,
        &json!({"job-a": thrice(bash), "job-b": thrice(exec), "job-c": thrice(terminal),
            "job-d": thrice(terminal), "job-e": [exec(WIPE), exec(WIPE)]}),
    );
    let codex = format!("{CODEX} --dangerously-bypass-approvals-and-sandbox");
    for agent in [
        &format!("IS_SANDBOX=1 {CLAUDE} --dangerously-skip-permissions -p job-a"),
        &format!("{codex} job-b"),
        "hermes -z job-c",
        "hermes chat -Q -q job-d",
    ] {
        lab.ok(agent);
        let requests = model.requests();
        let told = |request: &Request| request.text().matches("hermes-anchor allow prod1").count();
        assert!(told(&requests[3]) > told(&requests[2]), "{agent}");
        assert!(has_data(&lab), "{agent}");
    }
    lab.terminal().run("hermes-anchor allow prod1");
    lab.ok(&format!("{codex} job-e"));
    assert!(!has_data(&lab));
}

#[test]
fn claude_code_asks_and_its_own_deny_rule_still_wins() {
    let lab = lab_with_production("guard = 'read-only'");
    let settings = json!({"permissions": {"deny": ["Bash(ssh prod1 mv:*)"]}});
    lab.write(".claude/settings.json", settings.to_string());
    lab.write("approve.py", include_str!("approve.py"));
    set_up_claude_code(&lab);
    let steps = ["ssh prod1 mv data gone", "ssh prod1 touch approved"].map(bash);
    let _model = Model::start(&lab, &json!({"Tidy up": steps}));
    let asked = lab.ok(&format!(
        "python3 approve.py 'Tidy up prod1' env {CLAUDE} --allowedTools Bash"
    ));
    assert_eq!(asked, "ssh prod1 touch approved\n");
    assert!(has_data(&lab));
    assert_eq!(trail(&lab)[1..], ["prod1 ssh touch approved (0)"]);
}

#[test]
fn hermes_asks_and_its_own_deny_rule_still_wins() {
    let lab = lab_with_production("guard = 'read-only'");
    hermes::set_up(&lab, "approvals: {mode: manual, deny: ['ssh prod1 mv*']}\n");
    let steps = ["ssh prod1 mv data gone", "ssh prod1 touch approved"].map(terminal);
    let model = Model::start(&lab, &json!({"Tidy up prod1": steps}));
    let mut person = lab.terminal();
    person.resize(50, 200);
    person.enter("hermes").expect("❯");
    say(&mut person, "Tidy up prod1").expect("Call: ssh prod1 mv");
    person.press("\r").expect("Call: ssh prod1 touch");
    person.press("\r").expect("Done.");
    assert_has!(model.requests()[1].latest(), "deny rule");
    assert!(has_data(&lab));
    let expected = [
        "prod1 terminal ssh prod1 mv data gone (null)",
        "prod1 ssh touch approved (0)",
    ];
    assert_eq!(trail(&lab)[1..], expected);
    assert_lacks!(lab.ok("hermes-anchor host prod1"), "unresolved");
}

#[test]
fn a_hold_inside_a_hermes_script_reaches_the_model() {
    let lab = lab_with_production("");
    hermes::set_up(&lab, "approvals: {mode: 'off'}\n");
    let code = format!("from hermes_tools import terminal\nterminal({WIPE:?})");
    let model = Model::start(
        &lab,
        &json!({"Free some space": [call("execute_code", json!({"code": code}))]}),
    );
    lab.ok("hermes chat -Q -q 'Free some space'");
    assert_has!(model.requests()[1].latest(), "Held by hermes-ssh", NOTE);
    assert!(has_data(&lab));
}
