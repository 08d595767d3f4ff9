package hetzner

import (
	"fmt"

	"github.com/planner/planner/internal/node/userdata"
)

// userDataLimit is the most bytes of user data that Hetzner takes. It takes only text, so compressing does not help.
const userDataLimit = 32768

// checkUserDataSize returns why Hetzner would not take a document that was made of the parts and planner's own.
func checkUserDataSize(document string, parts []userdata.Part) error {
	size := len(document) + userdata.HostKeyRoom
	if size <= userDataLimit {
		return nil
	}
	return userdata.TooLarge(fmt.Sprintf("its user data is %d bytes, and Hetzner takes %d", size, userDataLimit), parts)
}
