//go:build !unix

package userconfig

// do runs f as it is, since there is no root here to act for another.
func (*account) do(f func() error) error { return f() }

func (Files) ownerOf(string) *account { return nil }
