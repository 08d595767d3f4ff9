//go:build !linux

package ports

// HolderOf finds no process where there are no local clusters.
func HolderOf(Port) Holder { return Holder{} }

// IsHeldBy finds none either.
func IsHeldBy(Port, int) bool { return false }
