package aws

import (
	"cmp"

	"golang.org/x/sync/errgroup"
)

// readsAtOnce stays within what IAM and Elastic Load Balancing allow in a burst.
const readsAtOnce = 8

// forEach reads items in parallel, for an API that tells of only one at a time. Its error is that of the first item that has one.
func forEach[T any](items []T, read func(item *T) error) error {
	errs := make([]error, len(items))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i := range items {
		reads.Go(func() error {
			errs[i] = read(&items[i])
			return nil
		})
	}
	_ = reads.Wait()
	return cmp.Or(errs...)
}

// together runs some reads in parallel. Its error is that of the first argument that has one.
func together(reads ...func() error) error {
	return forEach(reads, func(read *func() error) error { return (*read)() })
}
