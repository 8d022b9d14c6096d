Name: heddle
Version: @VERSION@
Release: 1
Summary: Drop-in replacement for Hadoop YARN's ResourceManager
License: Unspecified
Recommends: krb5-libs, tzdata

%description
Heddle runs a Hadoop cluster's NodeManagers and jobs from its own Capacity or
Fair Scheduler files. The package does not start the service, and removing it
leaves the state in /var/lib/heddle.

%install
cp -a "%{files_dir}/." "%{buildroot}"

%post
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

# An upgrade leaves the manager running, since the operator chooses when to restart it.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl disable --now heddle.service || true; fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
/usr/bin/heddle
/usr/lib/systemd/system/heddle.service
/usr/share/bash-completion/completions/heddle
/usr/share/fish/vendor_completions.d/heddle.fish
/usr/share/zsh/site-functions/_heddle
/usr/share/heddle
%doc /usr/share/doc/heddle
%doc /usr/share/man/man1/heddle*
