# Debian's ESLint has no TypeScript parser, so it checks what tsc emits.
root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019, sourceType: module}
rules:
  eqeqeq: error
  no-console: error
  no-eval: error
  no-implied-eval: error
  no-new-func: error
  no-undef: "off"  # tsc knows the browser better.
  prefer-const: error
  require-atomic-updates: "off"
  # Users' text must stay text.
  no-restricted-syntax:
    - error
    - Identifier[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/]
