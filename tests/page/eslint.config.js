import js from "@eslint/js";

const AS_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

export default [
  js.configs.recommended,
  {
    rules: {
      "eqeqeq": "error",
      "max-len": ["error", 120],
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "semi": "error",
    },
  },
  {
    files: ["web/page/*.js"],
    rules: {
      // tsc knows the browser's globals, and finds what is undefined.
      "no-undef": "off",
      "no-restricted-properties": ["error", ...AS_MARKUP.map(
        (property) => ({ property, message: "Names and labels are always text: use dom.js." }))],
    },
  },
  {
    files: ["tests/page/*.js"],
    languageOptions: {
      globals: Object.fromEntries(["URL", "document", "getComputedStyle", "getSelection", "localStorage", "process",
        "scrollY", "scrollTo", "console"].map((name) => [name, "readonly"])),
    },
  },
];
