//! The kernel's security hooks that the probes attach to.

macro_rules! hooks {
    ($($hook:ident($($parameter:ident),*),)*) => {
        /// A security hook. The kernel's function is `security_` and its name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(non_camel_case_types, reason = "named as in the kernel")]
        pub enum SecurityHook { $(#[doc = stringify!($hook($($parameter),*))] $hook,)* }

        impl SecurityHook {
            /// Each hook's name, and the parameters that its probe reads. Their positions differ
            /// between kernels, so the recorder finds them by name.
            pub const ALL: &[(&str, &[&str])] =
                &[$((stringify!($hook), &[$(stringify!($parameter)),*])),*];
            /// The most parameters that a probe reads.
            pub const MOST_PARAMETERS: usize = 3;
        }
    };
}

hooks! {
    file_open(file),
    file_permission(file, mask),
    mmap_file(file, prot, flags),
    inode_create(dentry, mode),
    inode_mknod(dentry, mode),
    inode_mkdir(dentry, mode),
    inode_symlink(dentry),
    inode_unlink(dentry),
    inode_rmdir(dentry),
    inode_link(old_dentry, new_dentry),
    inode_rename(old_dentry, new_dentry),
    inode_setattr(dentry, attr),
    inode_setxattr(dentry),
    inode_removexattr(dentry),
    inode_set_acl(dentry),
    inode_remove_acl(dentry),
    socket_sendmsg(sock),
}
