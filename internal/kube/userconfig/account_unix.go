//go:build unix

package userconfig

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// do runs f with only the account's rights, in every thread of the process. The kernel then judges each link that f follows,
// which no check made beforehand could, and what f makes belongs to the account.
func (a *account) do(f func() error) (err error) {
	if a == nil {
		return f()
	}
	ownGroup := os.Getegid()
	ownGroups, err := syscall.Getgroups()
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, syscall.Seteuid(0), syscall.Setegid(ownGroup), syscall.Setgroups(ownGroups))
	}()
	if err := errors.Join(syscall.Setgroups(a.groups()), syscall.Setegid(a.gid), syscall.Seteuid(a.uid)); err != nil {
		return fmt.Errorf("cannot take on the rights of user %d: %w", a.uid, err)
	}
	return f()
}

// ownerOf returns the owner of another's file that root is about to replace, so that it stays theirs. Otherwise it returns nil.
func (f Files) ownerOf(path string) *account {
	info, err := f.fs.Stat(path)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	status, isReal := info.Sys().(*syscall.Stat_t)
	if !isReal || status.Uid == 0 {
		return nil
	}
	return &account{uid: int(status.Uid), gid: int(status.Gid)}
}
