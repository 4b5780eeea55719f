package explain

import (
	"fmt"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
)

// Write prints each Component, and under it what it reads.
func (e *Explanation) Write(out *screen.Screen) {
	if e.Namespace == "" {
		out.Line("A namespace opts in with %s.\n", screen.Plain(e.OptIn))
	}
	if len(e.Components) == 0 {
		out.Line("There is no Component.")
	}
	for i, c := range e.Components {
		if i > 0 {
			out.Line("")
		}
		out.Line("%s %s", out.Paint(screen.Strong, screen.Plain(c.Name)), screen.Plain(c.audience(e.Namespace)))
		for _, input := range c.Inputs {
			input.write(out, e.Namespace != "")
		}
	}
}

func (c *Component) audience(namespace string) string {
	switch {
	case c.Applies != nil && *c.Applies:
		return "is for " + namespace + ": " + c.Why
	case c.Applies != nil:
		return "is not for " + namespace + ": " + c.Why
	case c.Selector+c.Match == "":
		return "is for all that have opted in"
	default:
		return "is for those that meet " + condition(c.Selector, c.Match)
	}
}

func (i Input) write(out *screen.Screen, withValue bool) {
	line := screen.Plain(i.Kind + " " + i.Key)
	switch {
	case i.Kind != "label" && i.Kind != "annotation":
		line += ", in the namespace"
	case i.Key == "*":
		line = "perhaps other " + i.Kind + "s, since it reads them as a whole"
	case i.Value != nil:
		line += fmt.Sprintf(" is %q", cause.Brief(*i.Value))
	case withValue:
		line += " is not set"
	}
	if i.Wrong {
		line += out.Paint(screen.Bad, ", which is not allowed")
	}
	if out.Line("  %s", line); i.Description != "" {
		out.Line("    %s", screen.Plain(i.Description))
	}
	if i.Allowed == "" {
		return
	}
	rule := "It takes " + i.Allowed + ", and is required."
	if i.Default != nil {
		rule = fmt.Sprintf("It takes %s. The default is %q.", i.Allowed, *i.Default)
	}
	if i.Restricted {
		rule += " Each value needs a permission."
	}
	out.Line("    %s", screen.Plain(rule))
}
