// Package eksboot knows EKS's image families: where their images are, and the user data that each boots from.
package eksboot

import (
	"cmp"
	"strings"
)

// A Family is a line of images, such as ubuntu-24.04.
type Family string

// These are the families that have no variant in their name.
const (
	AL2023       Family = "al2023"
	AL2          Family = "al2"
	Bottlerocket Family = "bottlerocket"
	Ubuntu       Family = "ubuntu"
	Windows      Family = "windows"
)

// Families lists the families that a spec may name.
var Families = []Family{
	AL2023, AL2, Bottlerocket, "bottlerocket-fips",
	"ubuntu-22.04", "ubuntu-24.04", "ubuntu-26.04", "ubuntu-pro-22.04", "ubuntu-pro-24.04", "ubuntu-pro-26.04",
	"windows-2019-core", "windows-2019-full", "windows-2022-core", "windows-2022-full", "windows-2025-core", "windows-2025-full",
}

// LastAL2Minor is the last minor version of Kubernetes that has a stock AL2 image.
const LastAL2Minor = 32

// System returns the family without its variant, which decides how it boots.
func (f Family) System() Family {
	system, _, _ := strings.Cut(string(f), "-")
	return Family(system)
}

// DataDevice returns the device that holds a node's images and pods. root is the image's root device, if that is known.
func (f Family) DataDevice(root string) string {
	switch f.System() {
	case Bottlerocket:
		return "/dev/xvdb"
	case Windows:
		return cmp.Or(root, "/dev/sda1")
	}
	return cmp.Or(root, "/dev/xvda")
}
