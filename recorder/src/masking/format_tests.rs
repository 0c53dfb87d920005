//! Which values of a file are taken for secrets. No value here was ever valid.

use super::{formats, values};

/// Each secret once, with `|` before a value that is masked only after its name.
fn secrets(name: &str, content: &str, example: &str) -> Vec<String> {
    let entries = |content: &str| formats::entries(name.as_bytes(), content.as_bytes()).unwrap();
    let found = values::secrets(&entries(content), &entries(example));
    let show = |it: &values::Secret| {
        let lead = Some(&it.lead).filter(|it| !it.is_empty());
        let parts = Vec::from_iter(lead.into_iter().chain([&it.value]).cloned());
        String::from_utf8(parts.join(&b'|')).unwrap()
    };
    let mut found = Vec::from_iter(found.iter().map(show));
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|it| seen.insert(it.clone()));
    found
}

#[test]
fn secrets_are_found_in_each_format_also_with_a_bom_and_crlf() {
    let key = format!(
        "-----BEGIN {0}-----\nAAAAbbbb/cccc\ndddd+eeee==\n-----END {0}-----",
        "PRIVATE KEY"
    );
    let (in_env, in_source) = (
        format!("KEY=\"{key}\"\nPORT=1"),
        format!("let a = some_long_name`\n{key}`"),
    );
    let on_one_line = format!("KEY={}", key.replace('\n', r"\n"));
    let cases: &[(&str, &str, &[&str])] = &[
        (
            ".env",
            "export DB_PASSWORD=orange-teapot # old\nSTRIPE = 'plum kettle7x'",
            &["orange-teapot", "STRIPE = '|plum kettle7x"],
        ),
        (
            ".env",
            "A_TOKEN=\"say \\\"when\\\"\"\nPW=abcdef#ghi",
            &[
                "say \\\"when\\\"",
                "say \"when\"",
                "abcdef#ghi",
                "abcdef",
                "PW=|abcdef",
            ],
        ),
        (
            ".env",
            "# OLD_SECRET=swordfish\nSENDGRID=decoy-orange-teapot\nPIN=1234",
            &[
                "swordfish",
                "OLD_SECRET=|swordfish",
                "decoy-orange-teapot",
                "PIN=|1234",
            ],
        ),
        (
            ".env",
            "DB_USER=shopdb\nDB_PASS=shopdb\nPG_PASSWORD=postgres",
            &["DB_PASS=|shopdb", "PG_PASSWORD=|postgres"],
        ),
        (
            ".env",
            "DATABASE_URL=postgres://me:p%40ssword@db/x?sslmode=on&token=teapot7",
            &["p%40ssword", "p@ssword", "teapot7"],
        ),
        (
            ".env",
            "HOOK_URL=https://a.test/T0/a1b2c3d4e5f6g7h8i9j0k1",
            &["a1b2c3d4e5f6g7h8i9j0k1"],
        ),
        (
            ".env",
            "DB_URL=me:teapot7@tcp(db)/x\nDB_CONNECTION=Server=db;Password=kettle8\nPASSWORD_DB=hunter22",
            &["teapot7", "kettle8", "hunter22"],
        ),
        (
            "gradle.properties",
            "org.gradle.jvmargs=-Xmx2048m\nrepoPassword=teapot7",
            &["teapot7"],
        ),
        (".env", &on_one_line, &["AAAAbbbb/cccc", "dddd+eeee=="]),
        (".env", &in_env, &["AAAAbbbb/cccc", "dddd+eeee=="]),
        ("a.js", &in_source, &["AAAAbbbb/cccc", "dddd+eeee=="]),
        (
            "auth.json",
            r#"{"tokens":{"accessToken":"decoy\u002dtoken","account_id":"1a2b-3c4d-5e6f","type":"Bearer"}}"#,
            &["decoy-token"],
        ),
        (
            "config.json",
            r#"{"auths":{"a.test":{"auth":"bWU6dGVhcG90Nw=="}},"credsStore":"secretservice"}"#,
            &["bWU6dGVhcG90Nw==", "teapot7"],
        ),
        (
            "credentials",
            "[default]\naws_secret_access_key = plum/kettle\nregion = eu-west-1",
            &["plum/kettle"],
        ),
        (
            "credentials.toml",
            "[registry]\ntoken = \"cio-teapot\"",
            &["cio-teapot"],
        ),
        (
            "hosts.yml",
            "a.test:\n  oauth_token: gho-teapot\n  user: octocat-the-third\n  git_protocol: https",
            &["gho-teapot"],
        ),
        (
            ".npmrc",
            "//a.test/:_authToken=npm-teapot\n//b.test/:_authToken=${NPM_TOKEN}\nsave-exact=true",
            &["npm-teapot"],
        ),
        (
            ".yarnrc",
            "\"//a.test/:_authToken\" \"npm-teapot\"",
            &["npm-teapot"],
        ),
        (
            ".netrc",
            "machine a.test login me password teapot7\ndefault\n password \"plum kettle\"",
            &["teapot7", "plum kettle"],
        ),
        (
            ".pgpass",
            "db:5432:*:me:tea\\:pot",
            &["tea\\:pot", "tea:pot"],
        ),
        (
            ".git-credentials",
            "https://me:tea=pot@a.test",
            &["tea=pot"],
        ),
        (".vault-token", "hvs.decoy-teapot", &["hvs.decoy-teapot"]),
        (
            "settings.xml",
            "<server><id>company-releases</id><password>teapot7</password></server>",
            &["teapot7"],
        ),
        (
            "shadow",
            "root:$6$salt$decoyhash:1::\nbin:*:1::",
            &["$6$salt$decoyhash"],
        ),
    ];
    for (name, content, expected) in cases {
        let saved_on_windows = format!("\u{feff}{}\r\n", content.replace('\n', "\r\n"));
        assert_eq!(secrets(name, content, ""), *expected, "{content}");
        assert_eq!(secrets(name, &saved_on_windows, ""), *expected, "{content}");
    }
}

#[test]
fn plain_settings_and_the_examples_placeholders_are_no_secrets() {
    let example = "API_KEY=your-api-key-here\nJWT_SECRET=";
    let settings = "# Copy this file: it is for development\n# ------------\n#configuration\nDEBUG=1\nPORT=3000\nNODE_ENV=production\n\
        AUTH_ENABLED=true\nTOKEN_TTL=3600\nJWT_ALGORITHM=HS256\nAPP_NAME=\"My Online Shop\"\nUSE_AUTH=1\n\
        API=https://api.example.com/v1\nUPLOADS=/var/lib/uploads\nKEY_FILE=./certs/key.pem\n\
        REDIS=cache.internal:6379\nMODEL=claude-3-5-sonnet-20241022\nAWS_REGION=us-east-1\nGREETING=hello\n";
    assert_eq!(
        secrets(".env", &format!("{settings}{example}"), example),
        [""; 0]
    );
}

#[test]
fn a_file_that_is_not_text_or_is_broken_json_gives_no_answer() {
    for content in [&b"\xff\xfeA\0=\0b\0"[..], br#"{"token": "decoy"#] {
        assert!(formats::entries(b"auth.json", content).is_none());
    }
}
