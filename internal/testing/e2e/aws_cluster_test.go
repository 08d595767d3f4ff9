//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestMain(m *testing.M) {
	machines.RunHelper()
	runSealHelper()
	// These keep the SDK in this process from looking for credentials anywhere else.
	variables := map[string]string{
		"AWS_ACCESS_KEY_ID":         awsrig.AdminKey,
		"AWS_SECRET_ACCESS_KEY":     "test",
		"AWS_EC2_METADATA_DISABLED": "true",
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// An awsCluster has an account of its own in the emulator, with a bucket for its store.
type awsCluster struct {
	*cluster
	account  *awsrig.Account
	internet *awsrig.Internet
	bucket   string
	// flags go to every plan and apply.
	flags []string
}

// newAWSCluster writes the input, in which NAME stands for a name that is unique on this host.
func newAWSCluster(t *testing.T, moto *awsrig.Moto, input string, flags ...string) *awsCluster {
	c := &awsCluster{
		cluster:  &cluster{t: t, name: "e2e-" + strings.ToLower(rand.Text()[:6]), dir: t.TempDir()},
		account:  moto.NewAccount(t),
		internet: awsrig.StartInternet(t, sites(t)),
		flags:    flags,
	}
	c.beforeCommand = func() { c.account.Admit(c.name) } // A test may give the cluster another name.
	c.bucket = "store-" + c.account.ID
	c.write("cluster.yaml", c.filledIn(input))
	c.wrapper = slices.Concat([]string{"env", "PLANNER_STORE=s3://" + c.bucket}, c.internet.Environment(), c.account.Environment())
	c.with(func() { c.ok("store", "create", "s3://"+c.bucket) }, "AWS_ACCESS_KEY_ID="+awsrig.AdminKey)
	return c
}

// with runs f with more environment variables.
func (c *awsCluster) with(f func(), environment ...string) {
	before := c.wrapper
	c.wrapper = slices.Concat(before, environment)
	defer func() { c.wrapper = before }()
	f()
}

// smallNodeup keeps a test that boots no machine from uploading planner itself.
func (c *awsCluster) smallNodeup() {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		header, err := binary.Append(nil, binary.LittleEndian, elf.Header64{
			Ident:   [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
			Machine: uint16(machine),
			Version: 1,
		})
		testrig.Must(c.t, err)
		c.write("builds/planner-linux-"+arch, string(header))
	}
	c.flags = append(c.flags, "--nodeup", "builds")
}

func (c *awsCluster) args(args ...string) []string { return slices.Concat(args, c.flags) }

func (c *awsCluster) converge(flags ...string) string {
	c.t.Helper()
	plan := c.ok(append(c.args("apply", "--yes"), flags...)...)
	c.expectNoChanges()
	return plan
}

// expectNoChanges returns the requests that the plan has made, all of which must be reads.
func (c *awsCluster) expectNoChanges() (requests []string) {
	c.t.Helper()
	c.account.Requests()
	testrig.Contains(c.t, c.ok(c.args("plan", "--detailed-exitcode")...), "No changes")
	requests = c.account.Requests()
	testrig.Equal(c.t, "a plan's writes", writesIn(requests), "")
	return requests
}

func writesIn(requests []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(requests), awsrig.IsRead), " ")
}

// expectDestroyed compares the account with what it had before, and finds the store empty.
func (c *awsCluster) expectDestroyed(before []string) {
	c.t.Helper()
	testrig.Equal(c.t, "the account", c.account.Inventory(), before)
	testrig.Equal(c.t, "the store", c.keysIn(c.bucket), nil)
}

func (c *awsCluster) keysIn(bucket string) (keys []string) {
	list, err := c.account.S3().ListObjectsV2(c.t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket})
	testrig.Must(c.t, err)
	for _, object := range list.Contents {
		keys = append(keys, *object.Key)
	}
	return keys
}

func (c *awsCluster) object(bucket, key string) string {
	object, err := c.account.S3().GetObject(c.t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	testrig.Must(c.t, err)
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	testrig.Must(c.t, err)
	return string(data)
}

// instances returns the instances of a node group.
func (c *awsCluster) instances(group string) []awsrig.Instance {
	return slices.DeleteFunc(c.account.Instances(), func(i awsrig.Instance) bool { return i.Group != group })
}

// ownMachineType is a machine type of this host's architecture.
var ownMachineType = map[string]string{"amd64": "m7i.large", "arm64": "m7g.large"}[runtime.GOARCH]
