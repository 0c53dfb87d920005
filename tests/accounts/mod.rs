//! Users who are not root, for a scene's scripts.

/// Accounts and rules that only the script's mount namespace has. `$ANN` may use sudo; `$BOB` may not.
pub(crate) const ACCOUNTS: &str = r#"
    command -v sudo >/dev/null || { echo these tests need sudo >&2; exit 1; }
    printf 'root:x:0:0::/root:/bin/sh\nann:x:4242:4242::%s:/bin/sh\nbob:x:4243:4243::/:/bin/sh\n' "$HOME" >$T/passwd
    printf 'root:x:0:\nann:x:4242:\nbob:x:4243:\nteam:x:4300:ann\n' >$T/group
    printf 'Defaults env_reset, use_pty, !syslog, !fqdn, !pam_acct_mgmt, !pam_session, !authenticate, !mail_no_user
        Defaults secure_path=/usr/bin:/bin\nann ALL=(ALL) ALL\n' >$T/sudoers
    chmod 440 $T/sudoers
    for name in passwd group sudoers; do mount --bind $T/$name /etc/$name; done
    mount -t tmpfs none /run
    chown 4242:4242 $T/w $HOME
    ANN='setpriv --reuid 4242 --regid 4242 --groups 4301'
    BOB='setpriv --reuid 4243 --regid 4243 --clear-groups'
"#;
