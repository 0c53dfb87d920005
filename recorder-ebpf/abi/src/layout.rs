//! What the probes need to know of the running kernel's structures. The recorder looks each offset up
//! in the kernel's BTF, so one object serves every kernel.

/// How a [`KernelOffset`] is found.
#[derive(Clone, Copy, Debug)]
pub enum Lookup {
    /// The offset of `struct.member.member`.
    Offset(&'static str),
    /// The same, where some kernels lack it: [`KernelOffset::ABSENT`] then.
    Optional(&'static str),
    /// The value of `enum.NAME`, or [`KernelOffset::ABSENT`].
    Constant(&'static str),
}

macro_rules! offsets {
    ($($name:ident = $lookup:ident($path:literal),)*) => {
        /// An index into the table of offsets and constants.
        #[derive(Clone, Copy, Debug)]
        pub enum KernelOffset { $(#[doc = concat!("`", $path, "`")] $name,)* }

        impl KernelOffset {
            /// How each is found, in the table's order.
            pub const LOOKUPS: &[Lookup] = &[$(Lookup::$lookup($path)),*];
            /// The value of what this kernel does not have.
            pub const ABSENT: u32 = 0xffff;
        }
    };
}

offsets! {
    X86Status = Optional("task_struct.thread_info.status"),
    ThreadFlags = Offset("task_struct.thread_info.flags"),
    Arm64CallNumber = Optional("pt_regs.syscallno"),
    Arm64FirstArgument = Optional("pt_regs.orig_x0"),
    TaskFlags = Offset("task_struct.flags"),
    TaskTgid = Offset("task_struct.tgid"),
    TaskLeader = Offset("task_struct.group_leader"),
    TaskStart = Offset("task_struct.start_time"),
    TaskCred = Offset("task_struct.cred"),
    TaskRealCred = Offset("task_struct.real_cred"),
    TaskFs = Offset("task_struct.fs"),
    TaskFiles = Offset("task_struct.files"),
    TaskMm = Offset("task_struct.mm"),
    TaskSignal = Offset("task_struct.signal"),
    TaskExitCode = Offset("task_struct.exit_code"),
    TaskCgroups = Offset("task_struct.cgroups"),
    TaskNamespaces = Offset("task_struct.nsproxy"),
    TaskPid = Offset("task_struct.thread_pid"),
    PidLevel = Offset("pid.level"),
    PidNumbers = Offset("pid.numbers"),
    CgroupsUnified = Offset("css_set.dfl_cgrp"),
    CredNamespace = Offset("cred.user_ns"),
    NamespaceLevel = Offset("user_namespace.level"),
    SignalLive = Offset("signal_struct.live"),
    SignalFlags = Offset("signal_struct.flags"),
    SignalExitCode = Offset("signal_struct.group_exit_code"),
    FsRoot = Offset("fs_struct.root.dentry"),
    FsCwd = Offset("fs_struct.pwd.dentry"),
    FilesTable = Offset("files_struct.fdt"),
    TableSize = Offset("fdtable.max_fds"),
    TableFiles = Offset("fdtable.fd"),
    FilePath = Offset("file.f_path"),
    FileMode = Offset("file.f_mode"),
    FileFlags = Offset("file.f_flags"),
    FilePosition = Offset("file.f_pos"),
    FilePrivate = Offset("file.private_data"),
    BackingDentry = Optional("backing_file.user_path.dentry"),
    PathMount = Offset("path.mnt"),
    PathDentry = Offset("path.dentry"),
    MountPublic = Offset("mount.mnt"),
    MountNamespace = Offset("mount.mnt_ns"),
    MountFlags = Offset("vfsmount.mnt_flags"),
    DentrySequence = Offset("dentry.d_seq"),
    DentryHashed = Offset("dentry.d_hash.pprev"),
    DentryParent = Offset("dentry.d_parent"),
    DentryName = Offset("dentry.d_name"),
    DentryInode = Offset("dentry.d_inode"),
    DentrySuper = Offset("dentry.d_sb"),
    DentryAlias = Offset("dentry.d_alias"),
    StringLength = Offset("qstr.len"),
    StringBytes = Offset("qstr.name"),
    InodeMode = Offset("inode.i_mode"),
    InodeNumber = Offset("inode.i_ino"),
    InodeSuper = Offset("inode.i_sb"),
    InodeAliases = Offset("inode.i_dentry"),
    SuperDevice = Offset("super_block.s_dev"),
    SuperMagic = Offset("super_block.s_magic"),
    SuperNotified = Optional("super_block.s_fsnotify_mask"),
    ChangeValid = Offset("iattr.ia_valid"),
    ChangeMode = Offset("iattr.ia_mode"),
    ProgramName = Offset("linux_binprm.filename"),
    ProgramInterpreter = Offset("linux_binprm.interp"),
    MmArgumentsStart = Offset("mm_struct.arg_start"),
    MmArgumentsEnd = Offset("mm_struct.arg_end"),
    MmProgram = Offset("mm_struct.exe_file"),
    MmTree = Offset("mm_struct.mm_mt.ma_root"),
    NodePivots = Offset("maple_range_64.pivot"),
    NodeSlots = Offset("maple_range_64.slot"),
    GapNodeSlots = Offset("maple_arange_64.slot"),
    AreaStart = Offset("vm_area_struct.vm_start"),
    AreaEnd = Offset("vm_area_struct.vm_end"),
    AreaMm = Offset("vm_area_struct.vm_mm"),
    AreaFlags = Offset("vm_area_struct.vm_flags"),
    AreaFile = Offset("vm_area_struct.vm_file"),
    SocketSock = Offset("socket.sk"),
    SockFamily = Offset("sock_common.skc_family"),
    SockPeer = Offset("sock_common.skc_daddr"),
    SockPeerPort = Offset("sock_common.skc_dport"),
    SockOwn = Offset("sock_common.skc_rcv_saddr"),
    SockOwnPort = Offset("sock_common.skc_num"),
    SockPeer6 = Optional("sock_common.skc_v6_daddr"),
    SockOwn6 = Optional("sock_common.skc_v6_rcv_saddr"),
    UnixPeer = Offset("unix_sock.peer"),
    UnixDentry = Offset("unix_sock.path.dentry"),
    UnixAddress = Offset("unix_sock.addr"),
    UnixLength = Offset("unix_address.len"),
    UnixName = Offset("unix_address.name"),
    RenameMoved = Optional("fsnotify_rename_data.moved"),
    DataPath = Constant("fsnotify_data_type.FSNOTIFY_EVENT_PATH"),
    DataInode = Constant("fsnotify_data_type.FSNOTIFY_EVENT_INODE"),
    DataDentry = Constant("fsnotify_data_type.FSNOTIFY_EVENT_DENTRY"),
    DataRename = Constant("fsnotify_data_type.FSNOTIFY_EVENT_RENAME"),
    ProgramFile = Offset("linux_binprm.file"),
}
