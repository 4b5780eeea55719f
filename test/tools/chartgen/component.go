package main

import (
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	crdFile             = "charts/nsonboard/files/crd.yaml"
	componentSchemaFile = "docs/component.schema.json"
)

// writeComponentSchema turns the CRD's schema into one for editors.
func writeComponentSchema(definitions schema) error {
	source, err := os.ReadFile(crdFile)
	if err != nil {
		return err
	}
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Schema map[string]schema
			}
		}
	}
	if err := yaml.Unmarshal(source, &crd); err != nil {
		return fmt.Errorf("%s: %w", crdFile, err)
	}
	version := crd.Spec.Versions[0]
	root := version.Schema["openAPIV3Schema"]
	closeObjects(root)
	root["$schema"], root["title"] = draft, crd.Spec.Names.Kind
	root["required"] = []string{"apiVersion", "kind", "metadata", "spec"}
	properties := fieldsOf(root)
	properties["apiVersion"] = schema{"const": crd.Spec.Group + "/" + version.Name}
	properties["kind"] = schema{"const": crd.Spec.Names.Kind}
	properties["metadata"] = schema{"type": "object", "required": []string{"name"}, "properties": schema{"name": definitions["dnsLabel"]}}
	properties["status"] = schema{"type": "object", "description": "Written by nsonboard."}
	return writeJSON(componentSchemaFile, root)
}

func fieldsOf(node schema) schema {
	fields, _ := node["properties"].(schema)
	return fields
}

// closeObjects refuses unknown fields, which the API server does without being told, and drops the keywords that only it knows.
func closeObjects(node schema) {
	for keyword, value := range node {
		if keyword == "format" || strings.HasPrefix(keyword, "x-kubernetes-") {
			delete(node, keyword)
		} else if inner, ok := value.(schema); ok && (keyword == "items" || keyword == "additionalProperties") {
			closeObjects(inner)
		}
	}
	for _, field := range fieldsOf(node) {
		inner, _ := field.(schema)
		closeObjects(inner)
		node["additionalProperties"] = false
	}
}
