//go:build unix

package scope

// Owners returns the processes that own the scopes which pid is in, innermost first. A process that
// has gone may have been in any, and gives the owner 0.
func Owners(pid int) (owners []int) {
	for pid > 1 {
		parent, name, exists := identify(pid)
		if !exists {
			return append(owners, 0)
		}
		if name == supervisorName {
			owners = append(owners, parent)
		}
		pid = parent
	}
	return owners
}
