"""Suites of the tables that only UK Biobank has."""

from dataclasses import replace

from lifecourse.expectations.extract import RAW_DIAGNOSES, RAW_PEOPLE
from lifecourse.expectations.records import RAW_RECORDS
from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

_ONE_APPLICATION = "All files must come from one application, since each application has its own ids."
_NO_ID = "Fill the id column, or export the file again."
_NO_EPISODE = dict.fromkeys(
    ("no episode in hesin", "an ins_index that different episodes share"),
    "hesin and its tables of diagnoses and operations must be whole, and of one release.",
)

# UK Biobank's standard polygenic risk scores (category 301), by field.
# fmt: off
POLYGENIC_SCORES = {
    21150: ("RHR", "resting heart rate"), 21151: ("TCH", "total cholesterol"), 21152: ("TTG", "total triglyceride"),
    26202: ("AAM", "age at menopause"), 26204: ("AMD", "age-related macular degeneration"),
    26206: ("AD", "alzheimer's disease"), 26210: ("AST", "asthma"), 26212: ("AF", "atrial fibrillation"),
    26214: ("BD", "bipolar disorder"), 26216: ("BMI", "body mass index"), 26218: ("CRC", "bowel cancer"),
    26220: ("BC", "breast cancer"), 26223: ("CVD", "cardiovascular disease"), 26225: ("CED", "coeliac disease"),
    26227: ("CAD", "coronary artery disease"), 26229: ("CD", "crohn's disease"),
    26232: ("EOC", "epithelial ovarian cancer"), 26234: ("EBMDT", "estimated bone mineral density t-score"),
    26238: ("HBA1C_DF", "glycated haemoglobin"), 26240: ("HEIGHT", "height"),
    26242: ("HDL", "high density lipoprotein cholesterol"), 26244: ("HT", "hypertension"),
    26246: ("IOP", "intraocular pressure"), 26248: ("ISS", "ischaemic stroke"),
    26250: ("LDL_SF", "low density lipoprotein cholesterol"), 26252: ("MEL", "melanoma"),
    26254: ("MS", "multiple sclerosis"), 26258: ("OP", "osteoporosis"), 26260: ("PD", "parkinson's disease"),
    26265: ("POAG", "primary open angle glaucoma"), 26267: ("PC", "prostate cancer"), 26269: ("PSO", "psoriasis"),
    26273: ("RA", "rheumatoid arthritis"), 26275: ("SCZ", "schizophrenia"),
    26278: ("SLE", "systemic lupus erythematosus"), 26283: ("T1D", "type 1 diabetes"),
    26285: ("T2D", "type 2 diabetes"), 26287: ("UC", "ulcerative colitis"),
    26289: ("VTE", "venous thromboembolic disease"),
}
# fmt: on
POLYGENIC_COLUMNS = {field: f"prs_{short.lower()}" for field, (short, _) in POLYGENIC_SCORES.items()}

UKB_RAW_PEOPLE = replace(
    RAW_PEOPLE,
    key=("person_id",),
    unusable={
        "no person id": _NO_ID,
        "conflicting rows for one id": f"Their sex, birth or date of recruitment differs. {_ONE_APPLICATION}",
    },
)

RAW_DEATHS = Suite(
    "raw_deaths",
    "The earliest date of death of each person, from the death fields and the table of deaths.",
    (PERSON_ID, Column("death_date", "DATE", "Field 40000, or date_of_death")),
    key=("person_id",),
    unusable={
        "no person id": _NO_ID,
        "unknown person": f"They are in no main table. {_ONE_APPLICATION}",
        "no readable date": "Fill the dates of death, as YYYY-MM-DD or DD/MM/YYYY.",
    },
)

UKB_RAW_DIAGNOSES = replace(
    RAW_DIAGNOSES,
    columns=(
        *(column for column in RAW_DIAGNOSES.columns if column.name not in ("source", "known_date")),
        Column(
            "source",
            "VARCHAR",
            "The register that recorded it first; first_occurrence where the extract does not say",
            values=("primary_care", "hospital", "self_report", "death", "cancer", "first_occurrence"),
        ),
        Column("known_date", "DATE", "The end of the stay, or when a GP's practice had the record", nullable=True),
        Column("icd_version", "INTEGER", "9 or 10; none for a Read code", nullable=True),
        Column("has_other_sources", "BOOLEAN", "Whether a first occurrence is in other registers too", nullable=True),
    ),
    rules=(Rule("placeholder dates", "date IN ('1900-01-01', '1902-02-02', '1903-03-03', '2037-07-07')"),),
    if_empty="No field of diagnoses holds a usable date. Export them again with raw codes.",
    unusable=_NO_EPISODE,
)

UKB_RAW_RECORDS = replace(RAW_RECORDS, unusable=_NO_EPISODE)


def _level(name: str, description: str, levels: str) -> Column:
    return Column(name, "VARCHAR", description, nullable=True, values=tuple(levels.split()))


def _columns(kind: str, **descriptions: str) -> tuple[Column, ...]:
    return tuple(Column(name, kind, description, nullable=True) for name, description in descriptions.items())


_AMOUNTS = _columns(
    "DOUBLE",
    deprivation_england="Index of Multiple Deprivation, England only (26410)",
    deprivation_scotland="Scotland's index, on its own scale (26427)",
    deprivation_wales="Wales's index, on its own scale (26426)",
    education_years="Age on leaving education (845) less 5; 16 for graduates (6138)",
    cigarettes_per_day="Of daily smokers (3456); 0.5 for less than one",
    bmi_kg_m2="Body mass index (21001)",
    height_cm="Standing height (50)",
    weight_kg="Weight (21002)",
    sbp_mmhg="Mean of two systolic readings, each automated (4080) or else manual (93)",
    sbp_sd_mmhg="Sample standard deviation of those two readings",
    total_chol_mmol_l="Total cholesterol (30690)",
    hdl_mmol_l="HDL cholesterol (30760)",
    ldl_mmol_l="LDL cholesterol (30780)",
    creatinine_umol_l="Serum creatinine (30700)",
    hba1c_mmol_mol="Glycated haemoglobin (30750)",
    glucose_mmol_l="Glucose (30740)",
    urine_albumin_mg_l="Microalbumin in urine (30500); missing below the assay's limit",
    urine_creatinine_umol_l="Creatinine in urine (30510)",
    haemoglobin_g_dl="Haemoglobin (30020)",
    mcv_fl="Mean corpuscular volume (30040)",
    alp_u_l="Alkaline phosphatase (30610)",
    alt_u_l="Alanine aminotransferase (30620)",
    ggt_u_l="Gamma glutamyltransferase (30730)",
    total_protein_g_l="Total protein (30860)",
    albumin_g_l="Albumin (30600)",
    bilirubin_umol_l="Total bilirubin (30840)",
)
_FLAGS = _columns(
    "BOOLEAN",
    has_degree="College or university degree (6138)",
    lives_alone="A household of one (709)",
    smoker="Smokes now, daily or occasionally (20116, or else 1239)",
    cholesterol_treated="Takes medication for cholesterol (6177, 6153)",
    bp_treated="Takes medication for blood pressure (6177, 6153)",
    insulin="Takes insulin (6177, 6153)",
    corticosteroid="Takes a corticosteroid (20003)",
    atypical_antipsychotic="Takes an atypical antipsychotic (20003)",
    diabetes="Reports diabetes diagnosed by a doctor (2443)",
    heart_attack="Reports a heart attack (6150)",
    angina="Reports angina (6150)",
    stroke="Reports a stroke (6150)",
    hypertension="Reports high blood pressure (6150)",
    seen_gp_for_depression="Has seen a GP for nerves, anxiety, tension or depression (2090)",
    erectile_dysfunction="Reports erectile dysfunction (20002)",
    family_heart_disease="Heart disease in a parent or sibling, at any age (20107, 20110, 20111)",
    parental_dementia="Dementia in a parent (20107, 20110)",
    parental_parkinsons="Parkinson's disease in a parent (20107, 20110)",
)

RAW_COVARIATES = Suite(
    "raw_covariates",
    "What was asked and measured at recruitment, for everybody in the extract. An answer not given is missing.",
    (
        PERSON_ID,
        Column("assessment_date", "DATE", "The day of recruitment (53)", nullable=True),
        Column("prescriptions_end_date", "DATE", "The last day on which GP prescriptions were seen", nullable=True),
        _level("nation", "Of the assessment centre (54)", "england scotland wales"),
        _level("ethnic_group", "The top level of 21000", "white mixed asian black chinese other"),
        _level(
            "ethnicity",
            "21000 in the groups of QRISK3",
            "white indian pakistani bangladeshi other_asian black_caribbean black_african chinese other",
        ),
        _level("smoking", "In the levels of QRISK3 (20116, 3456, 1239)", "never ex light moderate heavy"),
        _level("health_rating", "Overall health rating (2178)", "excellent good fair poor"),
        *_columns("DOUBLE", townsend="Townsend deprivation index (22189, or else 189)"),
        *_AMOUNTS,
        *_FLAGS,
        *(
            Column(POLYGENIC_COLUMNS[field], "DOUBLE", f"Standard polygenic score for {trait} ({field})", nullable=True)
            for field, (_, trait) in POLYGENIC_SCORES.items()
        ),
    ),
    key=("person_id",),
    rules=(Rule("answers taken for amounts", f"least({', '.join(column.name for column in _AMOUNTS)}) < 0"),),
)

COVARIATES = replace(
    RAW_COVARIATES,
    table="covariates",
    description="What was asked and measured at recruitment, a row for each of people. An answer not given is missing.",
    rules=(known_people("people"), *RAW_COVARIATES.rules),
)
