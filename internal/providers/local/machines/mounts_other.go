//go:build !linux

package machines

import "context"

func remount(int, []Mount, []string) error                        { return ErrUnsupported }
func missingMounts(int, []Mount) ([]Mount, error)                 { return nil, ErrUnsupported }
func (*Host) startProvisioner(context.Context, HelperLogin) error { return ErrUnsupported }
