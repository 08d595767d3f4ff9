package helm

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// schemaURL is the one that Helm gives a chart's schema, so that references resolve here as they do there.
const schemaURL = "file:///values.schema.json"

// checkSchemasAreWhole refuses a chart whose schema, or a dependency's, refers to anything outside itself.
// Helm would read such a reference from this host's files or its network, and has no switch for that.
func checkSchemasAreWhole(c *chart.Chart) error {
	if err := checkSchemaIsWhole(c.Schema); err != nil {
		return fmt.Errorf("the values.schema.json of %s: %w", c.Name(), err)
	}
	for _, dependency := range c.Dependencies() {
		if err := checkSchemasAreWhole(dependency); err != nil {
			return err
		}
	}
	return nil
}

// checkSchemaIsWhole compiles the schema as Helm will. Any error counts, since it may have come ahead of a reference.
func checkSchemaIsWhole(schema []byte) (err error) {
	if len(schema) == 0 {
		return nil
	}
	// The library panics on some schemas, as Helm knows too.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return err
	}
	_, err = compiler.Compile(schemaURL)
	return err
}

type noLoader struct{}

// Load implements jsonschema.URLLoader. Like Helm, it takes a URN for the schema that allows anything.
func (noLoader) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil
	}
	return nil, errors.New("the controller follows no reference out of a schema; copy what it refers to into the schema")
}
