package manifests

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	nodes "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

var (
	// documentStart is a line of --- with its directives. apimachinery's YAMLReader cuts those off, and refuses --- {…}.
	documentStart = regexp.MustCompile(`(?m)^(%.*\s+(#.*\s+)*)*---(\s|$)`)
	// errorLine matches any error. The YAML parser's have no type, and give the line only in their text.
	errorLine = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
)

// slips come with pasted text, and the parser's errors do not name them.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t+[^\s"{}\[\]]`), "is indented with a tab"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "has a no-break space"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "is a // comment"},
	{regexp.MustCompile(`(?m)(^ *|[:-] )\{\{`), "has a {{ … }}: render the template first, or put the value in quotes"},
	{regexp.MustCompile(`\x00`), "is not UTF-8 text; save the file as UTF-8"},
}

// split cuts after each JSON object and before each YAML document, so that a fault in one hides none in the next.
func split(text string) (documents []string) {
	start := 0
	cut := func(end int) { documents, start = append(documents, text[start:end]), end }
	for objects := json.NewDecoder(strings.NewReader(text)); objects.Decode(&struct{}{}) == nil; {
		cut(int(objects.InputOffset()))
	}
	for _, at := range documentStart.FindAllStringIndex(text, -1) {
		cut(at[0])
	}
	if strings.TrimSpace(text[start:]) != "" { // a tab may follow JSON, but is no YAML
		cut(len(text))
	}
	return documents
}

// parse takes the value from kubectl's parser, so that it means the same, and the lines from one that keeps them.
func parse(o *Origin, text string) (value any, err error) {
	o.node = &nodes.Node{Line: 1}
	encoded := []byte(text)
	if !json.Valid(encoded) { // YAML lacks some of JSON's escapes
		encoded, err = yaml.YAMLToJSON(encoded)
	}
	if err == nil {
		err = kjson.Unmarshal(encoded, &value)
	}
	if err != nil {
		return nil, syntaxError(o, text, err)
	}
	var root nodes.Node
	// JSON with such an escape has its faults given at its first line.
	if decoder := nodes.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\t", " "))); decoder.Decode(&root) == nil {
		o.node = root.Content[0]
		// kubectl's parser stops at the end of a document, and would silently drop the rest.
		if !errors.Is(decoder.Decode(&nodes.Node{}), io.EOF) {
			return nil, o.Errorf("", "more follows this document with no line of --- between")
		}
	}
	return value, o.checkKeys(&root)
}

// syntaxError turns a line of the document into one of the file.
func syntaxError(o *Origin, text string, err error) error {
	found := errorLine.FindStringSubmatch(err.Error())
	message := found[2:]
	if cut, _, isKey := strings.Cut(message[0], ": map[interface"); isKey {
		message[0] = cut
	}
	line, err := strconv.Atoi(found[1])
	if err != nil {
		line = 1
	}
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			message = append(message, fmt.Sprintf("(line %d %s)", o.linesBefore+1+strings.Count(text[:at[0]], "\n"), slip.cause))
		}
	}
	return fmt.Errorf("%s:%d: invalid YAML or JSON: %s", o.file, o.linesBefore+line, strings.Join(message, " "))
}
