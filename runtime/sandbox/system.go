package sandbox

import (
	"net"
	"os"
	"path/filepath"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/internal/proxy"
)

// ownProgram is this program, in a sandbox.
const ownProgram = ownFolder + "/meltemi"

// TunnelRole is the hidden argument with which this program carries ssh's connection to the sandbox's proxy.
const TunnelRole = "__tunnel"

// Tunnel joins the standard streams to a host and a port, from inside a sandbox.
func Tunnel(host, port string) error {
	return proxy.Pipe(proxyAddress.String(), net.JoinHostPort(host, port), os.Stdin, os.Stdout)
}

const sshSettings = "/etc/ssh/ssh_config"

// systemMounts change two of the machine's settings for the session: ssh, which knows no proxy variable, goes through
// the proxy, and zsh reads the variables that are granted while the agent runs.
func (r *Run) systemMounts() layout {
	l := sshCopies("\nMatch all\n  ProxyCommand " + ownProgram + " " + TunnelRole + " %h %p\n")
	for _, path := range []string{"/etc/zsh/zshenv", "/etc/zshenv"} {
		if text, err := os.ReadFile(path); err == nil {
			extended := string(text) + "\n. " + variablesFile + "\n"
			l = append(l, mount{target: fspath.Canonical(path), how: hidden, text: extended})
		}
	}
	return l
}

// useNameServer has programs ask the sandbox's. The file that says which is often a link into /run.
func (r *Run) useNameServer() error {
	const settings = "/etc/resolv.conf"
	text := "nameserver " + nameServer.Addr().String() + "\n"
	target := fspath.Canonical(settings)
	if isWithin("/run", target) {
		return enclosure.WriteFile(r.box.Stage, fspath.Rebase(target, "/run", stagedRun), text)
	}
	return r.hidePath(mount{target: target, how: hidden, text: text})
}

// sshCopies replace ssh's system-wide settings with copies, the first with more text. In a user namespace root's files
// seem to be nobody's, and ssh refuses to include those.
func sshCopies(more string) (l layout) {
	included, _ := filepath.Glob(sshSettings + ".d/*.conf")
	for _, path := range append([]string{sshSettings, "/etc/crypto-policies/back-ends/openssh.config"}, included...) {
		text, err := os.ReadFile(path)
		if err == nil && path == sshSettings {
			text = append(text, more...)
		}
		if err == nil {
			l = append(l, mount{target: fspath.Canonical(path), how: hidden, text: string(text)})
		}
	}
	return l
}
