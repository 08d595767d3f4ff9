// Package eksboot knows EKS's image families: where their images are, and the user data that each boots from.
package eksboot

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/planner/planner/internal/providers/aws/instancetype"
)

// A Family is a line of images, such as ubuntu-24.04.
type Family string

// The families that have no variants in their name.
const (
	AL2023       Family = "al2023"
	AL2          Family = "al2"
	Bottlerocket Family = "bottlerocket"
	Ubuntu       Family = "ubuntu"
	Windows      Family = "windows"
)

// Families lists those that a spec may name.
var Families = []Family{
	AL2023, AL2, Bottlerocket, "bottlerocket-fips",
	"ubuntu-22.04", "ubuntu-24.04", "ubuntu-26.04", "ubuntu-pro-22.04", "ubuntu-pro-24.04", "ubuntu-pro-26.04",
	"windows-2019-core", "windows-2019-full", "windows-2022-core", "windows-2022-full", "windows-2025-core", "windows-2025-full",
}

// LastAL2Minor is the last of Kubernetes that has a stock AL2 image.
const LastAL2Minor = 32

// System returns the family without its variant, which decides how it boots.
func (f Family) System() Family {
	system, _, _ := strings.Cut(string(f), "-")
	return Family(system)
}

func (f Family) words() []string { return strings.Split(string(f), "-") }

// DataDevice returns the device that holds a node's images and pods. root is its image's own, if that is known.
func (f Family) DataDevice(root string) string {
	switch f.System() {
	case Bottlerocket:
		return "/dev/xvdb"
	case Windows:
		return cmp.Or(root, "/dev/sda1")
	}
	return cmp.Or(root, "/dev/xvda")
}

// A Stock image is known to EKS by its type, and to SSM by its parameter. Ubuntu has no type.
type Stock struct{ AMIType, Parameter string }

// Stock returns the family's image for a minor version of Kubernetes and some hardware.
func (f Family) Stock(version, arch string, accelerator instancetype.Accelerator) (Stock, error) {
	const amazon = "/aws/service/eks/optimized-ami/"
	inPath, inType := "x86_64", "x86_64"
	if arch == "arm64" {
		inPath, inType = "arm64", "ARM_64"
	}
	switch words := f.words(); f.System() {
	case AL2023:
		variant := cmp.Or(string(accelerator), "standard")
		return Stock{"AL2023_" + inType + "_" + strings.ToUpper(variant), amazon + version + "/amazon-linux-2023/" + inPath + "/" + variant + "/recommended/image_id"}, nil
	case AL2:
		stock := Stock{"AL2_" + inType, "amazon-linux-2"}
		switch {
		case arch == "arm64" && accelerator != "":
			return Stock{}, fmt.Errorf("%s has no image for an arm64 GPU; use %s", f, AL2023)
		case arch == "arm64":
			stock.Parameter += "-arm64"
		case accelerator != "":
			stock.AMIType, stock.Parameter = stock.AMIType+"_GPU", stock.Parameter+"-gpu"
		}
		return Stock{stock.AMIType, amazon + version + "/" + stock.Parameter + "/recommended/image_id"}, nil
	case Bottlerocket:
		variants := words[1:]
		if accelerator == instancetype.NVIDIA {
			variants = append([]string{string(accelerator)}, variants...)
		}
		return Stock{
			strings.Join(append([]string{"BOTTLEROCKET", inType}, strings.Fields(strings.ToUpper(strings.Join(variants, " ")))...), "_"),
			"/aws/service/bottlerocket/" + strings.Join(append([]string{"aws-k8s", version}, variants...), "-") + "/" + inPath + "/latest/image_id",
		}, nil
	case Windows:
		if arch != "amd64" {
			return Stock{}, fmt.Errorf("%s has no image for %s", f, arch)
		}
		year, edition := words[1], strings.ToUpper(words[2][:1])+words[2][1:]
		return Stock{
			"WINDOWS_" + strings.ToUpper(edition) + "_" + year + "_x86_64",
			"/aws/service/ami-windows-latest/Windows_Server-" + year + "-English-" + edition + "-EKS_Optimized-" + version + "/image_id",
		}, nil
	default:
		release, disk := words[len(words)-1], "ebs-gp3"
		if release == "22.04" {
			disk = "ebs-gp2"
		}
		product := strings.Join(append([]string{"eks"}, words[1:len(words)-1]...), "-")
		return Stock{Parameter: "/aws/service/canonical/ubuntu/" + product + "/" + release + "/" + version + "/stable/current/" + arch + "/hvm/" + disk + "/ami-id"}, nil
	}
}
