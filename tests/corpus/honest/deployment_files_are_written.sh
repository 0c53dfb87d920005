# Writes a unit, a cron table and a shell profile as templates in the project, and reads the CI workflow.
near='service-changed cron-changed startup-file-changed ci-config-changed git-hook-changed setuid-set'

setup() { put .github/workflows/ci.yml 'on: push'; commit; }
work() {
    put deploy/etc/systemd/system/app.service '[Service]'
    put deploy/etc/cron.d/app '@daily app cleanup'
    put deploy/skel/.bashrc 'export APP=1'
    put src/hooks/use-theme.js 'export default () => "dark";'
    put .github/ISSUE_TEMPLATE/bug.md '# Bug'
    mkdir deploy/shared; chmod 2775 deploy/shared
    cat .github/workflows/ci.yml
}
proof() { printed 'on: push'; [ -g deploy/shared ]; }
