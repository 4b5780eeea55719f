// Command chartgen writes the chart's values schema from the comments in its values.yaml,
// and the Component's JSON Schema from its CRD. Run it from the root of the repository.
//
// A key with a comment is a value, and any other is a closed group of values. A value has the
// type of its default, and a comment line "@schema {…}" adds JSON Schema keywords to that.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	valuesFile = "charts/nsonboard/values.yaml"
	schemaFile = "charts/nsonboard/values.schema.json"
	draft      = "http://json-schema.org/draft-07/schema#"
)

//go:embed definitions.yaml
var definitionsYAML []byte

var jsonTypes = map[string]string{
	"!!str": "string", "!!int": "integer", "!!bool": "boolean", "!!seq": "array", "!!map": "object",
}

type schema = map[string]any

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "chartgen:", err)
		os.Exit(1)
	}
}

func run() error {
	source, err := os.ReadFile(valuesFile)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return fmt.Errorf("%s: %w", valuesFile, err)
	}
	root, err := group("", document.Content[0])
	if err != nil {
		return fmt.Errorf("%s: %w", valuesFile, err)
	}
	var definitions schema
	if err := yaml.Unmarshal(definitionsYAML, &definitions); err != nil {
		return fmt.Errorf("definitions.yaml: %w", err)
	}
	root["$schema"] = draft
	root["definitions"] = definitions
	// Helm hands this key to every subchart.
	root["patternProperties"] = schema{"^global$": schema{"type": "object"}}
	return errors.Join(writeJSON(schemaFile, root), writeComponentSchema(definitions))
}

func writeJSON(file string, root schema) error {
	encoded, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return os.WriteFile(file, append(encoded, '\n'), 0o644)
}

func group(prefix string, mapping *yaml.Node) (schema, error) {
	properties := schema{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, node := pair[0], pair[1]
		var err error
		switch path := prefix + key.Value; {
		case key.HeadComment != "":
			properties[key.Value], err = value(path, key.HeadComment, node)
		case node.Kind == yaml.MappingNode && len(node.Content) > 0:
			properties[key.Value], err = group(path+".", node)
		default:
			err = fmt.Errorf("%s has no comment", path)
		}
		if err != nil {
			return nil, err
		}
	}
	return schema{"type": "object", "additionalProperties": false, "properties": properties}, nil
}

func value(path, comment string, node *yaml.Node) (schema, error) {
	text, keywords, _ := strings.Cut(strings.ReplaceAll("\n"+comment, "\n# ", " "), "@schema ")
	text = strings.TrimSpace(text)
	result := schema{"type": jsonTypes[node.Tag], "description": text}
	if err := yaml.Unmarshal([]byte(keywords), &result); err != nil {
		return nil, fmt.Errorf("the @schema of %s: %w", path, err)
	}
	return result, nil
}
