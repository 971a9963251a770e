//! The ways in which secrets are typed, each with an example.

/// What a rule leaves alone, besides `$VARIABLES` and words like "yes".
#[derive(Clone, Copy)]
pub enum Unless {
    Nothing,
    /// The name of a file that holds the secret.
    Path,
    /// An ordinary word: "the password expired".
    Prose,
}

pub struct Rule {
    /// The rule is tried only on text with one of these, in any case. Commas divide them.
    pub triggers: &'static str,
    /// Its group `secret` is masked. `<VALUE>` is that group around a shell
    /// word; `<ARGS>` skips a program's other arguments.
    pub pattern: &'static str,
    pub unless: Unless,
    /// Text whose only secret stands between « and ».
    #[cfg(test)]
    pub example: &'static str,
}

macro_rules! rules {
    ($($triggers:literal, $pattern:literal, $unless:ident, $example:literal;)+) => {
        pub const RULES: &[Rule] = &[$(Rule {
            triggers: $triggers,
            pattern: $pattern,
            unless: Unless::$unless,
            #[cfg(test)]
            example: $example,
        }),+];
    };
}

rules! {
    // Shapes that give a secret away.
    "private key",
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?P<secret>.*?)(?:-----END [A-Z0-9 ]*PRIVATE KEY|\z)",
    Nothing, "echo '-----BEGIN OPENSSH PRIVATE KEY-----«\nb3BlbnNzaC1r\n»-----END OPENSSH PRIVATE KEY-----' >k";

    "ghp_,gho_,ghu_,ghs_,ghr_,github_pat_,glpat-,glrt-,npm_,pypi-,hf_,dckr_pat_",
    r"\b(?P<secret>(?:gh[pousr]_|npm_|hf_)[A-Za-z0-9]{20,}|(?:github_pat_|glpat-|glrt-|pypi-Ag|dckr_pat_)[\w-]{20,})",
    Nothing, "echo «ghp_0123456789abcdefghijABCDEFGHIJ012345» | gh auth login";

    "sk-,k_live_,k_test_,whsec_,xox,xapp-,xai-,gsk_,tskey-,hvs.,_v1_,age-secret",
    r"\b(?P<secret>(?:sk-(?:ant-|proj-|or-|svcacct-)|xox[abeprs]-|xapp-|tskey-|hvs\.|do[opr]_v1_|AGE-SECRET-KEY-)[\w-]{10,}|(?:sk-|[sr]k_(?:live|test)_|whsec_|xai-|gsk_)[A-Za-z0-9]{16,})",
    Nothing, "try «sk-ant-api03-0123456789abcdefghij» today";

    "akia,asia,aiza,ya29.,sg.,eyj",
    r"\b(?P<secret>A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*)",
    Nothing, "grep «AKIAIOSFODNN7EXAMPLE» log";

    "$1$,$2,$5$,$6$,$y$,$apr1$,$argon2",
    r"(?P<secret>\$(?:[156y]|2[aby]|apr1|argon2id?)\$[\w./$=,+]{16,})",
    Nothing, "usermod -p '«$6$salt$0123456789abcdefghij»' bob";

    // URLs and headers.
    "://",
    r#"://[^\s/:'"]*:(?:[0-9]+/|(?P<secret>[^\s/'"]+|[^\s@'"]+)@)"#,
    Nothing, "psql postgresql://app:«p@ss:w0rd»@db:5432/app";

    "://",
    r"https?://(?P<secret>[\w-]{20,})@",
    Nothing, "git clone https://«0123456789abcdef0123456789»@example.org/r.git";

    "hooks.slack.com,/api/webhooks/,api.telegram.org",
    r"(?:hooks\.slack\.com/services/|/api/webhooks/[0-9]+/|api\.telegram\.org/bot[0-9]+:)(?P<secret>[\w/-]+)",
    Nothing, "curl https://hooks.slack.com/services/«T000/B000/XXXX» -d x";

    "key=,sig=,signature=,code=",
    r#"(?i)[?&](?:key|sig|(?:x-amz-|x-goog-)?signature|code)=(?P<secret>[^\s&'"]+)"#,
    Nothing, "curl 'https://example.org/b?sv=1&sig=«a1%2Bb»&x=1'";

    "authorization",
    r#"(?i)authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:(?:bearer|basic|token|bot|digest|negotiate|apikey|ssws)[ \t]+)?(?P<secret>[^\s'"\\]+)"#,
    Nothing, "curl -H 'Authorization: Basic «dXNlcjpwdw==»' example.org";

    "bearer", r"(?i)\bbearer[ \t]+(?P<secret>[\w.~+/=-]+)",
    Prose, "use Bearer «abc123.def» there";

    "cookie", r#"(?i)(?:\bcookie:[ \t]*|--cookie[ =]["']?)(?P<secret>[^\n'"= ]+=[^\s;'"]*(?:; ?[^\s;'"=]+=[^\s;'"]*)*)"#,
    Nothing, "curl -H 'Cookie: «id=1a; csrf=2b»' example.org";

    // Names that say what they hold: assignments, JSON, YAML, headers.
    "pass,secret,token",
    r#"(?i)nopasswd:|/passwd:|(?:password|passwd|passphrase|secret|token|secret[_-]?(?:access[_-]?)?key(?:_base)?)(?:[_-]?[0-9]+|_(?:prod|dev|test|value|id|hash|old|new))?\\?["']?(?:=>[ \t]*|=|[ \t]+=>?[ \t]*|[ \t]*:[ \t]*)<VALUE>"#,
    Nothing, "PGPASSWORD=«hunter2» psql -h db";

    "pass,pw,psk,auth,pin,cred",
    r#"(?:(?i:(?:[a-z0-9][_.]|\b)(?:pass|pw|psk|sshpass|dbpass|passcode|credentials?)|[a-z0-9][_.](?:pwd|pin)|_auth|[;?&]pwd)|\bpwd)\\?["']?(?:=|[ \t]+=[ \t]*|:[ \t]*)<VALUE>"#,
    Path, "DB_PASS='«two words»' ./migrate";

    "key",
    r#"(?:[A-Z0-9]_KEY|(?i:(?:api|access|account|private|preshared|encryption|master|license|auth|signing|app|client)[_-]?key(?:-data)?))\\?["']?(?:=|[ \t]+=[ \t]*|[ \t]*:[ \t]*)<VALUE>"#,
    Path, "curl -H \"X-Api-Key: «a1b2c3»\" example.org";

    // Flags.
    "pass,secret,token,key",
    r#"(?i)(?:^|\s)--(?:no|ask|with|skip|show|generate|prompt)-[\w-]+|(?:^|\s)--?(?:[a-z0-9]+[_-])*(?:password|passwd|passphrase|pass|storepass|keypass|requirepass|secret|token|(?:api|access|secret|auth)-?key)[ \t]+(?:-|(?:env|file|fd):|(?:pass:)?<VALUE>)"#,
    Path, "docker login --password «hunter2» registry";

    "sshpass", r"\bsshpass(?:[ \t]+-[vP]\S*)*[ \t]+-p[ \t]*<VALUE>",
    Nothing, "sshpass -p «hunter2» ssh -p 22 web1";

    "mysql,mariadb,7z,rar ", r"\b(?:mysql\w*|mariadb[\w-]*|7z[az]?|(?:un)?rar)<ARGS>-p<VALUE>",
    Nothing, "mysql -u root -p«hunter2» app";

    "login,mongo", r"\b(?:(?:docker|podman|helm registry|az|oc|cf|skopeo) login|mongo(?:sh|dump|restore|export|import)?)<ARGS>-p[ \t=]*<VALUE>",
    Nothing, "docker login -u bob -p «hunter2» registry";

    "redis-cli,valkey-cli", r"\b(?:redis|valkey)-cli<ARGS>(?:-a|(?i:auth))[ \t]+<VALUE>",
    Nothing, "redis-cli -h db -a «hunter2» ping";

    "ldap", r"\bldap[a-z]+<ARGS>-w[ \t]*<VALUE>",
    Nothing, "ldapsearch -x -D cn=admin -w «hunter2» uid=bob";

    "ipmitool,sqlcmd,zip ,mosquitto_", r"\b(?:ipmitool|sqlcmd|(?:un)?zip|mosquitto_[ps]ub)<ARGS>-P[ \t]*<VALUE>",
    Nothing, "ipmitool -H bmc -U admin -P «hunter2» power status";

    "ssh-keygen", r"\bssh-keygen<ARGS>-N[ \t]*<VALUE>",
    Nothing, "ssh-keygen -t ed25519 -N '«open up»' -f key";

    "curl,http ", r#"\b(?:curl<ARGS>(?:-[a-zA-Z]*[uU]|--user|--proxy-user)|http<ARGS>(?:-a|--auth))[ \t=]*["']?[^\s:'"]*:<VALUE>"#,
    Nothing, "curl -su admin:«hunter2» example.org";

    "smb,rpcclient", r#"\b(?:smb[a-z]+|rpcclient)<ARGS>(?:-U|--user)[ \t=]*["']?[^\s%]+%<VALUE>"#,
    Nothing, "smbclient //nas/share -U bob%«hunter2»";

    "openssl", r"\bopenssl (?:enc|aes[\w-]+)<ARGS>-[kK][ \t]+<VALUE>",
    Nothing, "openssl enc -aes-256-cbc -k «hunter2» -in f";

    "htpasswd", r"\bhtpasswd(?:[ \t]+-\w+)*?[ \t]+-\w*b\w*(?:[ \t]+-\w+)*(?:[ \t]+[^\s;&|]+){1,2}[ \t]+<VALUE>",
    Nothing, "htpasswd -cb /etc/nginx/users bob «hunter2»";

    "rabbitmqctl,vault login,mysqladmin,nmcli,configure set,requirepass",
    r"\b(?:rabbitmqctl (?:add_user|change_password) \S+|vault login|(?:mysqladmin|nmcli)<ARGS>(?:password|\S+\.psk)|configure set aws_(?:secret_access_key|session_token)|requirepass)[ \t]+(?:-|<VALUE>)",
    Nothing, "rabbitmqctl add_user bob «hunter2»";

    // Secrets that are piped or fed to a program.
    "chpasswd", r#"\b(?:echo|printf)(?:[ \t]+-\w+)*[ \t]+["']?[\w.-]+:(?P<secret>[^\n|]*?)["']?[ \t]*\|[ \t]*(?:sudo[ \t]+)?chpasswd"#,
    Nothing, "echo 'bob:«hunter 2»' | sudo chpasswd";

    "sudo,passwd,stdin,with-token,cryptsetup,kinit",
    r"\b(?:echo|printf)(?:[ \t]+-\w+|[ \t]+.%s(?:\\n)?.)*[ \t]+<VALUE>[ \t]*\|[ \t]*(?:sudo(?:[ \t]+-\w+)*[ \t]+(?:-\w*S|--stdin)|(?:sudo[ \t]+)?(?:(?:smb)?passwd|cryptsetup|kinit)\b|[^\n;&|]*--(?:password-stdin|with-token))",
    Nothing, "echo «hunter2» | sudo -S systemctl restart nginx";

    "<<<", r"(?:\bsudo[ \t]+-\w*S|\bchpasswd|\bpasswd|--password-stdin)[^\n;&|<]*<<<[ \t]*<VALUE>",
    Nothing, "sudo -S true <<< «hunter2»";

    // Sentences and SQL.
    "identified", r"(?i)\bidentified(?:[ \t]+with[ \t]+\S+)?[ \t]+by[ \t]+<VALUE>",
    Prose, "CREATE USER bob IDENTIFIED BY '«hunter»';";

    "password,passphrase,token,api key,secret",
    r"(?i)(?:^|[\s(])(?:password|passphrase|token|api key|secret)(?:[ \t]+(?:is|to|was))?[ \t]+<VALUE>",
    Prose, "the root password is «hunter2» for now";

    "密码,口令,密钥", r"(?u:密码|口令|密钥)(?u:是|为|：|:|=)[ \t]*(?P<secret>[!-~]+)",
    Nothing, "数据库密码是«hunter2»，请登录";
}
