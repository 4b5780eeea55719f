package manifests

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"sigs.k8s.io/yaml"
)

// parserError matches any error. The YAML parser's have no type, and give the line only in their text. What it leaves
// out at the end is a dump of the document's values.
var parserError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*?)(?:: map\[interface.*|, key: .*)?$`)

// mistakes come with pasted text, and the parser's errors do not name them.
var mistakes = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t+[^\s"{}\[\]]`), "is indented with a tab"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "has a no-break space"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "is a // comment"},
	{regexp.MustCompile(`(?m)^%`), "is a directive, which kubectl does not read"},
	{regexp.MustCompile(`(?m)(^ *|[:-] )\{\{`), "has a {{ … }}: render the template first, or put the value in quotes"},
	{regexp.MustCompile(`\r[^\n]`), "ends in a lone CR; save the file with LF or CRLF"},
	{regexp.MustCompile(`\x{feff}`), "has a byte order mark, as when files are joined"},
	{regexp.MustCompile(`\x00`), "is not UTF-8 text; save the file as UTF-8"},
}

// syntaxError words the decoder's error about the document at the start of a text.
func syntaxError(o Origin, text []byte, err error) error {
	// For whatever starts with a brace the decoder gives JSON's error, which misleads about {a: b}.
	_, asYAML := yaml.YAMLToJSON(text)
	found := parserError.FindStringSubmatch(cmp.Or(asYAML, err).Error())
	line, err := strconv.Atoi(found[1])
	if err != nil {
		line = 1
	}
	return fmt.Errorf("%s:%d: invalid YAML or JSON: %s%s", o.file, o.linesBefore+line, found[2], hintsFor(o, text))
}

func hintsFor(o Origin, text []byte) (hints string) {
	for _, mistake := range mistakes {
		if at := mistake.pattern.FindIndex(text); at != nil {
			hints += fmt.Sprintf(" (line %d %s)", o.linesBefore+1+lines(text[:at[0]]), mistake.cause)
		}
	}
	return hints
}
