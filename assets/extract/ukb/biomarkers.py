"""The fields that are measured at each visit, with their titles and units."""

# fmt: off
BIOMARKERS: dict[int, tuple[str, str | None]] = {
    48: ("Waist circumference", "cm"), 49: ("Hip circumference", "cm"), 50: ("Standing height", "cm"),
    21001: ("Body mass index (BMI)", "kg/m2"), 21002: ("Weight", "kg"),
    4080: ("Systolic blood pressure, automated reading", "mmHg"),
    4079: ("Diastolic blood pressure, automated reading", "mmHg"),
    93: ("Systolic blood pressure, manual reading", "mmHg"), 94: ("Diastolic blood pressure, manual reading", "mmHg"),

    30000: ("White blood cell (leukocyte) count", "10^9/L"), 30010: ("Red blood cell (erythrocyte) count", "10^12/L"),
    30020: ("Haemoglobin concentration", "g/dL"), 30030: ("Haematocrit percentage", "%"),
    30040: ("Mean corpuscular volume", "fL"), 30050: ("Mean corpuscular haemoglobin", "pg"),
    30060: ("Mean corpuscular haemoglobin concentration", "g/dL"),
    30070: ("Red blood cell (erythrocyte) distribution width", "%"), 30080: ("Platelet count", "10^9/L"),
    30090: ("Platelet crit", "%"), 30100: ("Mean platelet (thrombocyte) volume", "fL"),
    30110: ("Platelet distribution width", "%"), 30120: ("Lymphocyte count", "10^9/L"),
    30130: ("Monocyte count", "10^9/L"), 30140: ("Neutrophill count", "10^9/L"), 30150: ("Eosinophill count", "10^9/L"),
    30160: ("Basophill count", "10^9/L"), 30170: ("Nucleated red blood cell count", "10^9/L"),
    30180: ("Lymphocyte percentage", "%"), 30190: ("Monocyte percentage", "%"), 30200: ("Neutrophill percentage", "%"),
    30210: ("Eosinophill percentage", "%"), 30220: ("Basophill percentage", "%"),
    30230: ("Nucleated red blood cell percentage", "%"), 30240: ("Reticulocyte percentage", "%"),
    30250: ("Reticulocyte count", "10^12/L"), 30260: ("Mean reticulocyte volume", "fL"),
    30270: ("Mean sphered cell volume", "fL"), 30280: ("Immature reticulocyte fraction", None),
    30290: ("High light scatter reticulocyte percentage", "%"),
    30300: ("High light scatter reticulocyte count", "10^12/L"),

    30500: ("Microalbumin in urine", "mg/L"), 30510: ("Creatinine (enzymatic) in urine", "umol/L"),
    30520: ("Potassium in urine", "mmol/L"), 30530: ("Sodium in urine", "mmol/L"),

    30600: ("Albumin", "g/L"), 30610: ("Alkaline phosphatase", "U/L"), 30620: ("Alanine aminotransferase", "U/L"),
    30630: ("Apolipoprotein A", "g/L"), 30640: ("Apolipoprotein B", "g/L"),
    30650: ("Aspartate aminotransferase", "U/L"), 30660: ("Direct bilirubin", "umol/L"), 30670: ("Urea", "mmol/L"),
    30680: ("Calcium", "mmol/L"), 30690: ("Cholesterol", "mmol/L"), 30700: ("Creatinine", "umol/L"),
    30710: ("C-reactive protein", "mg/L"), 30720: ("Cystatin C", "mg/L"), 30730: ("Gamma glutamyltransferase", "U/L"),
    30740: ("Glucose", "mmol/L"), 30750: ("Glycated haemoglobin (HbA1c)", "mmol/mol"),
    30760: ("HDL cholesterol", "mmol/L"), 30770: ("IGF-1", "nmol/L"), 30780: ("LDL direct", "mmol/L"),
    30790: ("Lipoprotein A", "nmol/L"), 30800: ("Oestradiol", "pmol/L"), 30810: ("Phosphate", "mmol/L"),
    30820: ("Rheumatoid factor", "IU/mL"), 30830: ("SHBG", "nmol/L"), 30840: ("Total bilirubin", "umol/L"),
    30850: ("Testosterone", "nmol/L"), 30860: ("Total protein", "g/L"), 30870: ("Triglycerides", "mmol/L"),
    30880: ("Urate", "umol/L"), 30890: ("Vitamin D", "nmol/L"),
}
# fmt: on

# Each automated reading, with the manual one that was taken where the machine failed.
MANUAL_READINGS = {4080: 93, 4079: 94}
PRESSURES = {*MANUAL_READINGS, *MANUAL_READINGS.values()}
# Fields of diet and of metabolomics have these titles too, so only a number tells which is meant.
SHARED_TITLES = {30640, 30680, 30890}
