use proptest::prelude::*;

use super::*;

/// Splits a marked example into what is typed and what must be left.
fn typed_and_masked(example: &str) -> (String, String) {
    let marked = regex::Regex::new("(?s)«.*?»").unwrap();
    let masked = marked.replace_all(example, MASK).into_owned();
    (example.replace(['«', '»'], ""), masked)
}

const MORE_EXAMPLES: &[&str] = &[
    "export AWS_SECRET_ACCESS_KEY=«/wJalrXUtnFEMI/K7MDENG»; aws s3 ls",
    "MYSQL_PWD=«x1» mysql; SSHPASS=«x2» sshpass -e ssh h",
    "sh -c 'export TOKEN=«abc»'; ls 'x'",
    r#"curl -d '{"user":"bob","password":"«a b»"}' example.org"#,
    r#"curl -d "{\"api_key\": \"«abc»\"}" example.org"#,
    "curl 'https://example.org/?access_token=«abc»&page=2'",
    "curl -H \"Authorization: Bearer «abc»\" -H 'PRIVATE-TOKEN: «def»' example.org",
    "docker run --env=POSTGRES_PASSWORD=«pw» -p 5432:5432 postgres",
    "kubectl create secret generic db --from-literal=password=«pw»",
    "mysqldump --password=«pw» app",
    "mysql -p'«a b»' -e 'select 1'",
    "psql 'host=db password=«pw» dbname=app'",
    "psql -c \"ALTER ROLE app PASSWORD '«pw»'\"",
    "redis-cli -u redis://:«pw»@db:6379",
    "https://bob:«a/b»@example.org/",
    "openssl rsa -passin pass:«pw» -in k",
    "mount -t cifs -o username=bob,password=«pw» //nas/x /mnt",
    "keytool -list -storepass «changeit»",
    "tailscale up --authkey «abc»",
    "ansible-playbook -e ansible_become_pass=«pw» site.yml",
    "PrivateKey = «yAnz5TF+lXXJte14tji3zlMNq=»",
    "db_password: «pw»\nuser: bob",
    "STRIPE_KEY=«abc» node app",
    "PASSWORD='«$ecret»' run",
    "PASSWORD=«пароль» run",
    "PASSWORD=«ab'cd» run",
    "PASSWORD='«never closed»",
    "printf '%s' «pw» | docker login -u bob --password-stdin",
    "jwt «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln» expired",
    "-----BEGIN RSA PRIVATE KEY-----«\nMIIE cut short»",
];

#[test]
fn masks_each_example_and_keeps_the_rest() {
    let examples = RULES.iter().map(|rule| &rule.example).chain(MORE_EXAMPLES);
    let wrong: Vec<_> = (examples.map(|example| typed_and_masked(example)))
        .filter(|(typed, masked)| mask(typed) != *masked || mask(masked) != *masked)
        .map(|(typed, masked)| (mask(&typed), mask(&masked)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn ordinary_commands_stay_whole() {
    let ordinary = [
        "mkdir -p /srv/app && cp -p a b",
        "ssh -p 2222 -o PasswordAuthentication=no -i ~/.ssh/key web1",
        "mysql -u root -p app",
        "mysql -P3306 -e 'show tables'; mkdir -pv x",
        "docker run -p 8080:80 -u 1000:1000 nginx",
        "docker login --password-stdin -u bob",
        "psql --no-password app",
        "mysql --password --host db",
        "ansible-playbook --ask-become-pass site.yml",
        "grep -i password /etc/ssh/sshd_config",
        "cat /etc/passwd; passwd bob",
        "echo 'bob ALL=(ALL) NOPASSWD: ALL' | sudo tee /etc/sudoers.d/bob",
        "PASSWORD_FILE=/run/secrets/db max_tokens=100 ./run",
        "export TOKEN=$GITHUB_TOKEN PASSWORD=\"${PW}\" SECRET=$(cat file)",
        "SSH_KEY=~/.ssh/id_ed25519 PWD=/srv OLDPWD=/ deploy",
        "git clone git@github.com:a/b.git ssh://git@example.org:22/c",
        "curl http://localhost:8080/users/a@example.org",
        "git checkout 3f786850e387550fdab836ed7e6dc881de23001b",
        "sort --key=2 -k 3 file",
        "systemctl restart task-scheduler-for-nightly-backups",
        "kubectl get secret db-credentials -n prod",
        "proxy_pass http://127.0.0.1:3000;",
        "Reset the password for bob and rotate the token before Friday",
        "the password is expired.",
        "sudo -u postgres psql -p 5433",
        "awk '{print $1$2}' file",
        "检查密码策略",
    ];
    let changed: Vec<_> = ordinary
        .iter()
        .filter(|text| mask(text) != **text)
        .collect();
    assert!(
        changed.is_empty(),
        "{:#?}",
        changed.iter().map(|t| mask(t)).collect::<Vec<_>>()
    );
}

#[test]
fn a_name_can_mark_its_value_as_secret() {
    assert!(is_secret_value("db_password", "two words"));
    assert!(is_secret_value("root password", "hunter"));
    assert!(!is_secret_value("gateway", "10.0.40.1"));
    assert!(!is_secret_value("dsn", "password=x"));
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_secret_goes_from_any_surroundings(
        example in prop::sample::select(&[
            "PGPASSWORD=«» psql", "tool --token «» x", "https://u:«»@h/", "sshpass -p '«»' ssh h",
            "{\"secret\": \"«»\"}", "mysql -p«» db", "curl -u bob:«» h",
        ][..]),
        secret in "Z[a-zA-Z0-9_.+%!é-]{6,30}",
        before in "[a-h0-9 ./]{0,20}",
    ) {
        let typed = format!("{before}; {}", example.replace("«»", &secret));
        prop_assert_eq!(mask(&typed), format!("{before}; {}", example.replace("«»", MASK)));
    }

    #[test]
    fn masking_keeps_text_valid(
        pieces in prop::collection::vec(prop::sample::select(&[
            "password", "=", ":", " ", "'", "\"", "\\", "é", "网", "://", "@", "mysql", "-p", "\n",
            "echo", "|", "sudo -S", "$", "密码是", "token", "--",
        ][..]), 0..24),
    ) {
        prop_assert!(!mask(&pieces.concat()).contains(char::REPLACEMENT_CHARACTER));
    }
}
