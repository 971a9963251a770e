//! The body of a file is never kept.

use crate::command::{Script, analyse, without_bodies, without_scripts};

#[test]
fn a_body_goes_at_any_depth() {
    for command in [
        "cat > motd <<E\nBODY\nE",
        "cat <<'E' >> motd\nBODY\nE\nls",
        "cat <<-E | sudo tee f >/dev/null\nBODY\n\tE",
        "cat <<E | envsubst | base64 > f\nBODY\nE",
        "{ date; cat <<E\nBODY\nE\n} > f",
        "tee f <<< BODY",
        "EDITOR=tee visudo <<E\nBODY\nE",
        "while read l; do echo \"$l\" >> f; done <<E\nBODY\nE",
        "dd of=f <<E\nBODY\nE",
        "install -m 600 /dev/stdin f <<E\nBODY\nE",
        "crontab - <<E\nBODY\nE",
        "git apply <<E\nBODY\nE",
        "apply_patch <<'E'\nBODY\nE",
        "echo \"$(cat <<E\nBODY\nE\n)\" > f",
        "T=$(cat <<E\nBODY\nE\n); printf '%s' \"$T\" > f",
        "read -r -d '' T <<E\nBODY\nE\necho \"$T\" > f",
        "save() { cat > \"$1\"; }; save f <<E\nBODY\nE",
        "cp <(cat <<E\nBODY\nE\n) f",
        "exec > f; cat <<E\nBODY\nE",
        "ssh h 'cat > f' <<E\nBODY\nE",
        "ssh h 'sudo tee f <<E\nBODY\nE'",
        "ssh h \"cat > f <<'E'\nBODY\nE\"",
        "ssh h \"sudo sh -c 'cat > f <<E\nBODY\nE\n'\"",
        "ssh h bash <<'A'\ncat > f <<E\nBODY\nE\nnginx -t\nA",
        "ssh a ssh b \"'cat > f'\" <<E\nBODY\nE",
        "docker exec -i c sh -c 'cat > f' <<E\nBODY\nE",
        "docker run -i alpine tee /d/f <<E\nBODY\nE",
        "vagrant ssh -c 'cat > f <<E\nBODY\nE'",
        "cat > \"$(pwd)/f\" <<E\nBODY\nE",
        "cat > f <<E\nBODY",
        "cat > f <<E\nBODY\nE\necho it's",
        "ssh h 'cat > f <<E\nBODY\nE\nfi'",
    ] {
        for body in ["secret", "\\$a 网\n\n  secret $HOME"] {
            if body.contains('\n') && command.contains("<<<") {
                continue;
            }
            let typed = command.replace("BODY", body);
            assert_eq!(without_bodies(&typed), command.replace("BODY", "…"));
            assert!(!without_scripts(&typed).contains("secret"), "{typed}");
            for remote in analyse(&typed).remotes {
                let is_kept =
                    matches!(&remote.script, Some(Script::Text(text)) if text.contains("secret"));
                assert!(!is_kept, "{typed}");
            }
        }
    }
}

#[test]
fn other_text_stays() {
    for command in [
        "git commit -m \"$(cat <<'E'\nIt's done (mostly\nE\n)\"",
        "python3 - <<E > out\nprint(1 << 2)\nE",
        "psql <<E | tee log\nselect 1;\nE",
        "kubectl apply -f - <<E\nkind: Pod\nE",
        "grep a <<< \"$b\"",
        "echo $((1 << 2)) > f\nls",
        "ssh h bash <<E\necho a > f\nE",
        "echo text > f",
    ] {
        assert_eq!(without_bodies(command), command);
    }
}

#[test]
fn scripts_for_a_host_can_go_too() {
    for (command, expected) in [
        (
            "ssh h bash <<E\nid\nE\npsql <<E\nselect 1\nE",
            "ssh h bash <<E\n…\nE\npsql <<E\nselect 1\nE",
        ),
        (
            "cat <<E | ssh h psql\nselect 1\nE",
            "cat <<E | ssh h psql\n…\nE",
        ),
        ("ssh h sh <<< 'id -u'", "ssh h sh <<< …"),
        ("ssh h 'psql <<E\nselect 1\nE'", "ssh h 'psql <<E\n…\nE'"),
    ] {
        assert_eq!(without_scripts(command), expected);
    }
}

#[test]
fn a_body_beyond_the_limit_goes() {
    let command = format!("cat > f <<E\n{}E\nls", "secret\n".repeat(200_000));
    assert_eq!(without_bodies(&command), "cat > f <<E\n…\nE\nls");
}
