package policy

import (
	"net/netip"
	"net/url"
	"strings"
)

// fetchAction is the action of fetching an address, which may lack its scheme.
func fetchAction(address string) Action {
	a := Action{Kind: Fetch, URL: address, Opaque: true, doubt: "programs differ on which host this address names"}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	if parsed, err := url.Parse(scheme + "://" + rest); err == nil {
		a.Host = strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
		a.Opaque = strings.ContainsAny(rest, `\%`) || !isPlainHost(a.Host)
	}
	a.unread = a.Opaque
	return a
}

// isPlainHost rejects the other spellings of a host, such as 0x7f.1 or letters that map to ASCII.
func isPlainHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.String() == host && !ip.Is4In6()
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last != "" && last[0] > '9' && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// filePath returns the path of a file: URL.
func filePath(address string) (string, bool) {
	if len(address) < len("file:/") || !strings.EqualFold(address[:len("file:/")], "file:/") {
		return "", false
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return address[len("file:"):], true
	}
	return parsed.Path, true
}

// remoteAddress returns the address in an argument such as https://host/x or git@host:x.
func remoteAddress(arg string) (string, bool) {
	if strings.ContainsAny(arg, " \n") {
		return "", false
	}
	if strings.Contains(arg, "://") {
		return arg, true
	}
	login, _, scp := strings.Cut(arg, ":")
	user, host, _ := strings.Cut(login, "@")
	hasLogin := scp && user != "" && !strings.Contains(login, "/")
	return "ssh://" + login, hasLogin && strings.Contains(host, ".") && isPlainHost(strings.ToLower(host))
}
