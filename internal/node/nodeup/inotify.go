package nodeup

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/afero"
)

// inotifyLimits returns the sysctls that let a full node's containers watch files. They count by user, and most containers are root.
// The limits are the whole kernel's, so a machine that shares its kernel leaves them alone.
func (n *nodeup) inotifyLimits() string {
	if n.config.SharedKernel {
		return ""
	}
	return n.inotifyLimit("max_user_instances", 8192) + n.inotifyLimit("max_user_watches", 524288)
}

// inotifyLimit keeps a higher limit, which the image or the group's user data has set.
func (n *nodeup) inotifyLimit(name string, least int) string {
	text, _ := afero.ReadFile(n.FS, "/proc/sys/fs/inotify/"+name) // One that cannot be read counts as zero.
	present, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return fmt.Sprintf("fs.inotify.%s = %d\n", name, max(present, least))
}
