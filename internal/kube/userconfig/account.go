package userconfig

import (
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/planner/planner/internal/state/environment"
)

// An account is a user whose rights root takes on while it handles that user's files. A nil one is the process's own.
type account struct {
	uid, gid int
}

// sudoInvoker returns the user who ran sudo, or nil if this process is not root on another's behalf.
func sudoInvoker(env environment.Variables) (*account, error) {
	uidText, gidText := env.Get("SUDO_UID"), env.Get("SUDO_GID")
	if os.Geteuid() != 0 || uidText == "" || uidText == "0" {
		return nil, nil
	}
	uid, uidErr := strconv.ParseUint(uidText, 10, 31)
	gid, gidErr := strconv.ParseUint(gidText, 10, 31)
	if uidErr != nil || gidErr != nil {
		return nil, fmt.Errorf("SUDO_UID and SUDO_GID are %q and %q, which are not the numbers of a user and a group", uidText, gidText)
	}
	return &account{uid: int(uid), gid: int(gid)}, nil
}

func (a *account) homeOrOwn(env environment.Variables) (string, error) {
	if a == nil {
		return env.Home()
	}
	// A recent sudo sets this, and also knows the users of a directory service, whom /etc/passwd lacks.
	if home := env.Get("SUDO_HOME"); home != "" {
		return home, nil
	}
	found, err := user.LookupId(strconv.Itoa(a.uid))
	if err != nil {
		return "", fmt.Errorf("the home of the user who ran sudo is not known: %w", err)
	}
	return found.HomeDir, nil
}

// groups returns those that the account is in. Where they cannot be looked up, it has only its own, and so fewer rights.
func (a *account) groups() []int {
	groups := []int{a.gid}
	found, err := user.LookupId(strconv.Itoa(a.uid))
	if err != nil {
		return groups
	}
	ids, _ := found.GroupIds()
	for _, id := range ids {
		if gid, err := strconv.Atoi(id); err == nil && gid != a.gid {
			groups = append(groups, gid)
		}
	}
	return groups
}
