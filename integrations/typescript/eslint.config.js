import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

export default defineConfig(tseslint.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/no-deprecated": "off", // tools still return the AI SDK's older parts
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
  },
});
